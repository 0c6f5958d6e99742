// The elementary functions. all-inl.h says how this file is included.
//
// Unless its comment says otherwise, each holds for every float, and treats
// denormals, signed zeros, infinities and NaN as C's function does. An ulp is
// the spacing of the floats at the exact result. `./dev ulps` checks the
// bounds.

// Values this small become +0 where they would otherwise decay into denormals,
// which many CPUs handle slowly.
LOCKSTEP_FORMULA Real FlushTiny(Real x) {
  return Select(Abs(x) < Splat(0x1p-100F), Splat(0), x);
}

// The larger one, keeping `best` on a tie and when either is NaN.
LOCKSTEP_FORMULA Real Larger(Real best, Real x) {
  return Select(best < x, x, best);
}

// The smaller one, keeping `best` on a tie and when either is NaN.
LOCKSTEP_FORMULA Real Smaller(Real best, Real x) {
  return Select(x < best, x, best);
}

// Gives x's sign to a magnitude that has none.
LOCKSTEP_FORMULA Real WithSignOf(Real x, Real magnitude) {
  return FromBits(ToBits(magnitude) | (ToBits(x) & SplatBits(0x80000000)));
}

// Horner's rule, with the coefficients from the constant term up.
template <typename... Higher>
LOCKSTEP_FORMULA Real Polynomial([[maybe_unused]] Real x, float constant,
                                 Higher... higher) {
  if constexpr (sizeof...(higher) == 0) {
    return Splat(constant);
  } else {
    return Fma(x, Polynomial(x, higher...), Splat(constant));
  }
}

// Finds e^x = 2^n * (1 + fraction). Adding `exponent` to the bits of a float
// multiplies that float by 2^n, if the product is a normal number.
LOCKSTEP_FORMULA void ReduceExp(Real x, Bits& exponent, Real& fraction) {
  // Adding 1.5 * 2^23 rounds to an integer and leaves it in the low bits.
  const Real shifted = Fma(x, Splat(1.44269504F), Splat(0x1.8p23F));
  const Real n = shifted - Splat(0x1.8p23F);
  exponent = Left<23>(ToBits(shifted));
  // ln 2 in two parts, the first short enough for an exact product.
  const Real r = Fma(n, Splat(2.12194440e-4F), Fma(n, Splat(-0.693359375F), x));
  const Real series = Polynomial(r, 0.5F, 1.0F / 6, 1.0F / 24, 1.0F / 120,
                                 1.0F / 720, 1.0F / 5040);
  fraction = Fma(r * r, series, r);
}

// For x <= 0, finds e^x = power * (1 + fraction) with `power` a power of two.
// Below -87 it gives e^-87, which keeps `power` a normal number.
LOCKSTEP_FORMULA void SplitExp(Real x, Real& power, Real& fraction) {
  Bits exponent;
  ReduceExp(Larger(x, Splat(-87)), exponent, fraction);
  power = FromBits(exponent + ToBits(Splat(1)));
}

// e^x for x <= 0, in fewer operations than Exp and with the same bits down to
// -64. It is +0 below that, so that no gradient starts out close to the
// denormals.
LOCKSTEP_FORMULA Real ExpOfNegative(Real x) {
  Real power;
  Real fraction;
  SplitExp(x, power, fraction);
  return Select(x < Splat(-64), Splat(0), Fma(power, fraction, power));
}

// e^x, within 1.5 ulps.
LOCKSTEP_FORMULA Real Exp(Real x) {
  // The result rounds to 0 below -104, and to infinity above 89.
  Bits exponent;
  Real fraction;
  ReduceExp(Smaller(Larger(x, Splat(-104)), Splat(89)), exponent, fraction);
  // 2^n may be no normal number, so it is applied as two factors that are. Only
  // the last product can then overflow or underflow.
  const auto negative = x < Splat(0);
  const Real power = FromBits(
      exponent + ToBits(Select(negative, Splat(0x1p64F), Splat(0x1p-64F))));
  const Real rest = Select(negative, Splat(0x1p-64F), Splat(0x1p64F));
  // A factor of 0 spares masked scores, such as -1e9, a slow underflow.
  return Fma(power, fraction, power) * Select(x < Splat(-104), Splat(0), rest);
}

// ln x, within 2 ulps.
LOCKSTEP_FORMULA Real Log(Real x) {
  const auto denormal = x < Splat(0x1p-126F);
  const Real normal = x * Select(denormal, Splat(0x1p23F), Splat(1));
  const Real bias =
      Select(denormal, Splat(0x1p23F + 127 + 23), Splat(0x1p23F + 127));
  // Splits x into 2^exponent * m, with m between sqrt(1/2) and sqrt(2).
  const Bits moved = ToBits(normal) + SplatBits(0x3F800000 - 0x3F3504F3);
  const Real exponent =
      FromBits(Right<23>(moved) | SplatBits(0x4B000000)) - bias;
  const Real m =
      FromBits((moved & SplatBits(0x007FFFFF)) + SplatBits(0x3F3504F3));
  // ln m = 2 atanh(s).
  const Real s = (m - Splat(1)) / (m + Splat(1));
  const Real square = s * s;
  const Real series =
      Polynomial(square, 2.0F / 3, 2.0F / 5, 2.0F / 7, 2.0F / 9);
  const Real log =
      Fma(exponent, Splat(0.693147181F), Fma(s * square, series, s + s));
  return Select(Splat(0) < x, Select(x < Splat(INFINITY), log, x),
                Select(x == Splat(0), Splat(-INFINITY), Splat(NAN)));
}

// 1 / (1 + e^-x), within 3 ulps from -64 up. Below -64 it is deliberately +0,
// as ExpOfNegative is.
LOCKSTEP_FORMULA Real Sigmoid(Real x) {
  const Real e = ExpOfNegative(Splat(0) - Abs(x));
  return Select(x < Splat(0), e, Splat(1)) / (Splat(1) + e);
}

// tanh x, within 3 ulps.
LOCKSTEP_FORMULA Real Tanh(Real x) {
  Real power;
  Real fraction;
  SplitExp(Splat(-2) * Abs(x), power, fraction);
  // e^(-2|x|) - 1, without cancellation near zero.
  const Real t = Fma(power, fraction, power - Splat(1));
  return WithSignOf(x, (Splat(0) - t) / (Splat(2) + t));
}

// erf x, within 1.5 ulps. Both polynomials are minimax fits, weighted by their
// effect on the result.
LOCKSTEP_FORMULA Real Erf(Real x) {
  // The result rounds to 1 from 3.92 up.
  const Real a = Smaller(Abs(x), Splat(4));
  // Below 1, this is erf(a) / a - 1.
  const Real excess =
      Polynomial(a * a, 0.12837917F, -0.37612626F, 0.11283579F, -0.026853347F,
                 0.005187162F, -0.0007997853F, 7.806903e-05F);
  // From 1 up, this is the fourth root of 1 - erf(a). The root falls gently
  // enough for a short polynomial, so neither Exp nor a division is needed.
  const Real root =
      Polynomial(a - Splat(1), 0.6297695F, -0.4154854F, 0.004324227F,
                 0.05080987F, -0.0037284307F, -0.00549262F, 0.0013284594F,
                 2.1711752e-05F, -2.4994055e-05F);
  const Real square = root * root;
  return WithSignOf(x, Select(a < Splat(1), Fma(a, excess, a),
                              Fma(Splat(0) - square, square, Splat(1))));
}

// ln(1 + e^x), within 2 ulps. It is max(x, 0) + ln(1 + e), with e = e^-|x|.
LOCKSTEP_FORMULA Real Softplus(Real x) {
  // Above 32, e is too small to change the sum, so it need not become denormal.
  const Real e = Exp(Splat(0) - Abs(Smaller(x, Splat(32))));
  // A minimax fit of (ln(1 + e) - e) / e^2. Computing 1 + e would lose a small
  // e.
  const Real series = Polynomial(e, -0.4999993F, 0.33330464F, -0.24958019F,
                                 0.19692102F, -0.15344882F, 0.10661137F,
                                 -0.057457425F, 0.020086423F, -0.0032905303F);
  return Larger(x, Splat(0)) + Fma(e, e * series, e);
}
