// The random numbers of training: initial weights, dropout, the validation
// split and shuffling. The standard library's distributions would differ
// between implementations, and a generator with state would depend on who draws
// first.
#pragma once

#include <bit>
#include <cstdint>

namespace lockstep {

// A counter-based generator: draw number i is a pure function of the seed, the
// forks taken and i, so anyone can compute any draw in any order.
class Random {
 public:
  // Gives each use its own independent stream. The values are part of the
  // numerics version.
  enum Purpose : uint64_t {
    kWeights = 1,
    kDropout = 2,
    kValidationSplit = 3,
    kRowsToLanes = 4,  // Which lane each training row belongs to.
    kShuffle = 5,
    kStream = 6,
  };

  Random(uint64_t seed, Purpose purpose) : key_(Mix(Mix(seed) + purpose)) {}

  // An independent generator for each `index`.
  Random Fork(uint64_t index) const { return Random(Mix(~Bits(index))); }

  uint64_t Bits(uint64_t index) const {
    return Mix(key_ + (index + 1) * 0x9E3779B97F4A7C15);
  }

  // Draw number `index`, in [0, bound).
  uint64_t Below(uint64_t index, uint64_t bound) const {
    return (static_cast<__uint128_t>(Bits(index)) * bound) >> 64;
  }

  // Draw number `index`, in [-1, 1).
  float Signed(uint64_t index) const {
    return static_cast<float>(Bits(index) >> 40) * 0x1p-23F - 1;
  }

  // Where `index` goes in a random permutation of [0, size), found without
  // storing the permutation.
  uint64_t Permute(uint64_t index, uint64_t size) const {
    // A Feistel network permutes an even number of bits. Repeating it until the
    // result is in range keeps it a bijection.
    const int half = (std::bit_width(size | 15) + 1) / 2;
    const uint64_t mask = (uint64_t{1} << half) - 1;
    do {
      for (uint64_t round = 0; round < 6; ++round) {
        const uint64_t right = index & mask;
        index = (right << half) |
                ((index >> half) ^ (Bits(right * 8 + round) & mask));
      }
    } while (index >= size);
    return index;
  }

 private:
  explicit Random(uint64_t key) : key_(key) {}

  // The SplitMix64 finalizer.
  static uint64_t Mix(uint64_t x) {
    x = (x ^ (x >> 30)) * 0xBF58476D1CE4E5B9;
    x = (x ^ (x >> 27)) * 0x94D049BB133111EB;
    return x ^ (x >> 31);
  }

  uint64_t key_;
};

}  // namespace lockstep
