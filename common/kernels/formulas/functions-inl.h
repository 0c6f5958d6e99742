// The activations and the elementwise functions that functions.h lists.
// all-inl.h says how this file is included.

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

// Unlike Larger, these two pass a NaN on from either side.
LOCKSTEP_FORMULA Real Maximum(Real a, Real b) {
  return Select(IsNan(b), b, Select(a < b, b, a));
}
LOCKSTEP_FORMULA Real Minimum(Real a, Real b) {
  return Select(IsNan(b), b, Select(b < a, b, a));
}

// A function reads only as many of a, b and c as it has operands.
LOCKSTEP_FORMULA Real Apply(Function function, float parameter, Real a, Real b,
                            Real c) {
  switch (function) {
    case Function::kIdentity:
      break;
    case Function::kAdd:
      return a + b;
    case Function::kSub:
      return a - b;
    case Function::kMul:
      return a * b;
    case Function::kDiv:
      return a / b;
    case Function::kFma:
      return Fma(a, b, c);
    case Function::kMax:
      return Maximum(a, b);
    case Function::kMin:
      return Minimum(a, b);
    case Function::kLess:
      return Select(a < b, Splat(1), Splat(0));
    case Function::kEqual:
      return Select(a == b, Splat(1), Splat(0));
    case Function::kSelect:
      return Select(a == Splat(0), c, b);
    case Function::kAbs:
      return Abs(a);
    case Function::kSqrt:
      return Sqrt(a);
    case Function::kFlushTiny:
      return FlushTiny(a);
    case Function::kExp:
      return Exp(a);
    case Function::kLog:
      return Log(a);
    case Function::kErf:
      return Erf(a);
    case Function::kSoftplus:
      return Softplus(a);
    case Function::kPow:
      return EachElement<float64::Pow>(a, b);
    case Function::kSin:
      return EachElement<float64::Sin>(a);
    case Function::kCos:
      return EachElement<float64::Cos>(a);
    case Function::kRelu:
      return Activate({Activation::kRelu}, a);
    case Function::kLeakyRelu:
      return Activate({Activation::kLeakyRelu, parameter}, a);
    case Function::kTanh:
      return Tanh(a);
    case Function::kSigmoid:
      return Sigmoid(a);
    case Function::kReluGradient:
      return ActivationDerivative({Activation::kRelu}, a, b);
    case Function::kLeakyReluGradient:
      return ActivationDerivative({Activation::kLeakyRelu, parameter}, a, b);
    case Function::kTanhGradient:
      return ActivationDerivative({Activation::kTanh}, a, b);
    case Function::kSigmoidGradient:
      return ActivationDerivative({Activation::kSigmoid}, a, b);
  }
  return a;
}
