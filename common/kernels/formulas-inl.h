// The arithmetic on single elements, written once for scalars, Highway vectors
// and CUDA threads. It uses only exactly rounded operations, so all of them
// give the same bits.
//
// Include this inside a namespace that first defines LOCKSTEP_FORMULA (the
// functions' attributes), the types Real and Bits, and Splat, SplatBits, Fma,
// Select, Sqrt, Abs, ToBits, FromBits, Left<n> and Right<n>. It has no include
// guard for that reason. scalar_math.h is the plainest example.

// Values this small become +0 where they would otherwise decay into denormals,
// which many CPUs handle slowly.
LOCKSTEP_FORMULA Real FlushTiny(Real x) {
  return Select(Abs(x) < Splat(0x1p-100F), Splat(0), x);
}

// The larger one, keeping `best` on a tie and when either is NaN.
LOCKSTEP_FORMULA Real Larger(Real best, Real x) {
  return Select(best < x, x, best);
}

// For x <= 0, finds e^x = power * (1 + fraction) with `power` a power of two.
// Below -87 it gives e^-87, which keeps `power` a normal number.
LOCKSTEP_FORMULA void SplitExp(Real x, Real& power, Real& fraction) {
  x = Larger(x, Splat(-87));
  // Adding 1.5 * 2^23 rounds to an integer and leaves it in the low bits.
  const Real shifted = Fma(x, Splat(1.44269504F), Splat(0x1.8p23F));
  const Real n = shifted - Splat(0x1.8p23F);
  power = FromBits(Left<23>(ToBits(shifted) + SplatBits(127)));
  // ln 2 in two parts, the first short enough for an exact product.
  const Real r = Fma(n, Splat(2.12194440e-4F), Fma(n, Splat(-0.693359375F), x));
  Real series = Fma(r, Splat(1.0F / 5040), Splat(1.0F / 720));
  series = Fma(r, series, Splat(1.0F / 120));
  series = Fma(r, series, Splat(1.0F / 24));
  series = Fma(r, series, Splat(1.0F / 6));
  series = Fma(r, series, Splat(0.5F));
  fraction = Fma(r * r, series, r);
}

// e^x for x <= 0. It is +0 below -64, so that no gradient starts out close to
// the denormals.
LOCKSTEP_FORMULA Real Exp(Real x) {
  Real power;
  Real fraction;
  SplitExp(x, power, fraction);
  return Select(x < Splat(-64), Splat(0), Fma(power, fraction, power));
}

// ln x for a positive normal x.
LOCKSTEP_FORMULA Real Log(Real x) {
  // Splits x into 2^exponent * m, with m between sqrt(1/2) and sqrt(2).
  const Bits moved = ToBits(x) + SplatBits(0x3F800000 - 0x3F3504F3);
  const Real exponent =
      FromBits(Right<23>(moved) | SplatBits(0x4B000000)) - Splat(0x1p23F + 127);
  const Real m =
      FromBits((moved & SplatBits(0x007FFFFF)) + SplatBits(0x3F3504F3));
  // ln m = 2 atanh(s).
  const Real s = (m - Splat(1)) / (m + Splat(1));
  const Real square = s * s;
  Real series = Fma(square, Splat(2.0F / 9), Splat(2.0F / 7));
  series = Fma(square, series, Splat(2.0F / 5));
  series = Fma(square, series, Splat(2.0F / 3));
  const Real log =
      Fma(exponent, Splat(0.693147181F), Fma(s * square, series, s + s));
  // Taking x apart would turn a NaN into a number.
  return Select(Splat(0) < x, log, x);
}

LOCKSTEP_FORMULA Real Sigmoid(Real x) {
  const Real e = Exp(Splat(0) - Abs(x));
  return Select(x < Splat(0), e, Splat(1)) / (Splat(1) + e);
}

LOCKSTEP_FORMULA Real Tanh(Real x) {
  Real power;
  Real fraction;
  SplitExp(Splat(-2) * Abs(x), power, fraction);
  // e^(-2|x|) - 1, without cancellation near zero.
  const Real t = Fma(power, fraction, power - Splat(1));
  return Select(x < Splat(0), t, Splat(0) - t) / (Splat(2) + t);
}

LOCKSTEP_FORMULA Real Activate(Activation activation, Real x) {
  switch (activation.kind) {
    case Activation::kLinear:
      break;
    case Activation::kRelu:
      return Select(x < Splat(0), Splat(0), x);
    case Activation::kLeakyRelu:
      return Select(x < Splat(0), x * Splat(activation.negative_slope), x);
    case Activation::kTanh:
      return Tanh(x);
    case Activation::kSigmoid:
      return Sigmoid(x);
  }
  return x;
}

// The gradient of an activation's input, from its output y and y's gradient.
LOCKSTEP_FORMULA Real ActivationDerivative(Activation activation, Real y,
                                           Real dy) {
  switch (activation.kind) {
    case Activation::kLinear:
      break;
    case Activation::kRelu:
      return Select(Splat(0) < y, dy, Splat(0));
    case Activation::kLeakyRelu:
      return Select(Splat(0) < y, dy, dy * Splat(activation.negative_slope));
    case Activation::kTanh:
      return dy * (Splat(1) - y * y);
    case Activation::kSigmoid:
      return dy * (y * (Splat(1) - y));
  }
  return dy;
}

// An unfused activation's value at x, and its derivative there.
LOCKSTEP_FORMULA void ActivateWithDerivative(UnfusedActivation activation,
                                             Real x, Real& value, Real& slope) {
  if (activation.kind == UnfusedActivation::kGelu) {
    // The normal distribution's tail, to 1e-7: Abramowitz and Stegun, 26.2.17.
    const Real density = Splat(0.398942280F) * Exp(Splat(-0.5F) * (x * x));
    const Real t = Splat(1) / Fma(Abs(x), Splat(0.2316419F), Splat(1));
    Real series = Fma(t, Splat(1.330274429F), Splat(-1.821255978F));
    series = Fma(t, series, Splat(1.781477937F));
    series = Fma(t, series, Splat(-0.356563782F));
    series = Fma(t, series, Splat(0.319381530F));
    const Real tail = density * (t * series);
    const Real below = Select(x < Splat(0), tail, Splat(1) - tail);
    value = x * below;
    slope = Fma(x, density, below);
  } else if (activation.kind == UnfusedActivation::kSilu) {
    const Real open = Sigmoid(x);
    value = x * open;
    slope = Fma(value, Splat(1) - open, open);
  } else {
    Real power;
    Real fraction;
    SplitExp(Splat(0) - Abs(x), power, fraction);
    const Real alpha = Splat(activation.alpha);
    const Real dip = alpha * Fma(power, fraction, power - Splat(1));
    value = Select(Splat(0) < x, x, dip);
    slope = Select(Splat(0) < x, Splat(1), dip + alpha);
  }
}

// The loss of one output against its label, and its slope in the output.
LOCKSTEP_FORMULA void PointLoss(Loss loss, Real output, Real label, Real& value,
                                Real& slope) {
  const Real error = output - label;
  const Real sign = Select(error < Splat(0), Splat(-1),
                           Select(Splat(0) < error, Splat(1), Splat(0)));
  if (loss.kind == Loss::kBinaryCrossEntropy) {
    value = (Larger(output, Splat(0)) - output * label) +
            Log(Splat(1) + Exp(Splat(0) - Abs(output)));
    slope = Sigmoid(output) - label;
  } else if (loss.kind == Loss::kSquaredError) {
    value = error * error;
    slope = error + error;
  } else if (loss.kind == Loss::kAbsoluteError) {
    value = Abs(error);
    slope = sign;
  } else {
    const Real delta = Splat(loss.delta);
    const auto far = delta < Abs(error);
    value = Select(far, delta * (Abs(error) - Splat(0.5F) * delta),
                   Splat(0.5F) * (error * error));
    slope = Select(far, delta * sign, error);
  }
}

// Moves a running average `share` of the way to x.
LOCKSTEP_FORMULA Real Blend(Real average, Real x, float share) {
  return FlushTiny(Fma(x - average, Splat(share), average));
}

// Keras's optimizer steps. `first` and `second` are the weight's slots.
LOCKSTEP_FORMULA void UpdateWeight(const UpdateRule& rule, Real gradient,
                                   Real& weight, Real& first, Real& second) {
  const Real descent = Splat(-rule.rate);
  const Real epsilon = Splat(rule.epsilon);
  switch (rule.kind) {
    case UpdateRule::kSgd:
      weight = Fma(descent, gradient, weight);
      break;
    case UpdateRule::kMomentum:
    case UpdateRule::kNesterov: {
      const Real push = descent * gradient;
      first = FlushTiny(Fma(Splat(rule.momentum), first, push));
      weight = weight + (rule.kind == UpdateRule::kNesterov
                             ? Fma(Splat(rule.momentum), first, push)
                             : first);
      break;
    }
    case UpdateRule::kAdam:
      first = Blend(first, gradient, rule.first_share);
      second = Blend(second, gradient * gradient, rule.second_share);
      weight = Fma(descent, first / (Sqrt(second) + epsilon), weight);
      break;
    case UpdateRule::kAdadelta: {
      first = Blend(first, gradient * gradient, rule.first_share);
      const Real move =
          Sqrt(second + epsilon) * gradient / Sqrt(first + epsilon);
      second = Blend(second, move * move, rule.second_share);
      weight = Fma(descent, move, weight);
      break;
    }
    case UpdateRule::kRmsprop:
      first = Blend(first, gradient * gradient, rule.second_share);
      second = FlushTiny(Fma(Splat(rule.momentum), second,
                             descent * gradient / Sqrt(first + epsilon)));
      weight = weight + second;
      break;
  }
}

// A bijection in which every input bit reaches every output bit.
LOCKSTEP_FORMULA Bits Scramble(Bits x) {
  x = (x ^ Right<16>(x)) * SplatBits(0x7FEB352D);
  x = (x ^ Right<15>(x)) * SplatBits(0x846CA68B);
  return x ^ Right<16>(x);
}

// 32 random bits for one column of one row in the layer that `salt` names.
LOCKSTEP_FORMULA Bits DropoutBits(uint64_t row_key, uint32_t salt,
                                  Bits column) {
  const Bits low = SplatBits(static_cast<uint32_t>(row_key));
  const Bits high = SplatBits(static_cast<uint32_t>(row_key >> 32) ^ salt);
  return Scramble(Scramble(column + low) ^ high);
}

struct LstmGates {
  Real input;
  Real forget;
  Real candidate;
  Real output;
};

// Activates `gates`, advances `cell` and returns h.
LOCKSTEP_FORMULA Real LstmCell(LstmGates& gates, Real& cell) {
  gates = {Sigmoid(gates.input), Sigmoid(gates.forget), Tanh(gates.candidate),
           Sigmoid(gates.output)};
  cell = Fma(gates.forget, cell, gates.input * gates.candidate);
  return gates.output * Tanh(cell);
}

// Replaces the activated `gates` by the gradients of their inputs, and `dc` by
// the gradient of the previous cell.
LOCKSTEP_FORMULA void LstmCellBackward(LstmGates& gates, Real previous_cell,
                                       Real cell, Real dh, Real& dc) {
  const Activation sigmoid = {Activation::kSigmoid};
  const Activation tanh = {Activation::kTanh};
  const Real squashed = Tanh(cell);
  const Real total =
      dc + ActivationDerivative(tanh, squashed, dh * gates.output);
  dc = FlushTiny(total * gates.forget);
  gates = {
      FlushTiny(
          ActivationDerivative(sigmoid, gates.input, total * gates.candidate)),
      FlushTiny(
          ActivationDerivative(sigmoid, gates.forget, total * previous_cell)),
      FlushTiny(
          ActivationDerivative(tanh, gates.candidate, total * gates.input)),
      FlushTiny(ActivationDerivative(sigmoid, gates.output, dh * squashed))};
}

struct GruGates {
  Real update;
  Real reset;
  Real candidate;
};

// Takes the input's part of each gate in `gates`, activates them, and returns
// h.
LOCKSTEP_FORMULA Real GruCell(GruGates& gates, const GruGates& recurrent,
                              Real previous) {
  gates.update = Sigmoid(gates.update + recurrent.update);
  gates.reset = Sigmoid(gates.reset + recurrent.reset);
  gates.candidate =
      Tanh(Fma(gates.reset, recurrent.candidate, gates.candidate));
  return Fma(gates.update, previous - gates.candidate, gates.candidate);
}

// Replaces the activated `gates` and `recurrent` by the gradients of the two
// parts, and returns the share of dh that goes straight to the previous h.
LOCKSTEP_FORMULA Real GruCellBackward(GruGates& gates, GruGates& recurrent,
                                      Real previous, Real dh) {
  const Activation sigmoid = {Activation::kSigmoid};
  const Real kept = dh * gates.update;
  const Real candidate = FlushTiny(
      ActivationDerivative({Activation::kTanh}, gates.candidate, dh - kept));
  const Real update = FlushTiny(ActivationDerivative(
      sigmoid, gates.update, dh * (previous - gates.candidate)));
  const Real reset = FlushTiny(ActivationDerivative(
      sigmoid, gates.reset, candidate * recurrent.candidate));
  recurrent = {update, reset, FlushTiny(candidate * gates.reset)};
  gates = {update, reset, candidate};
  return FlushTiny(kept);
}
