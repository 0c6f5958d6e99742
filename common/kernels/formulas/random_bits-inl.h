// The random bits behind dropout. all-inl.h says how this file is included.

// A bijection in which every input bit reaches every output bit.
LOCKSTEP_FORMULA Bits Scramble(Bits x) {
  x = (x ^ Right<16>(x)) * SplatBits(0x7FEB352D);
  x = (x ^ Right<15>(x)) * SplatBits(0x846CA68B);
  return x ^ Right<16>(x);
}

// 32 random bits for one column of one row in the node that `salt` names.
LOCKSTEP_FORMULA Bits DropoutBits(uint64_t row_key, uint32_t salt,
                                  Bits column) {
  const Bits low = SplatBits(static_cast<uint32_t>(row_key));
  const Bits high = SplatBits(static_cast<uint32_t>(row_key >> 32) ^ salt);
  return Scramble(Scramble(column + low) ^ high);
}
