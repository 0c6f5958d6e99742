// Names the functions of single elements, so that a kernel can be told which to
// apply. functions-inl.h defines them.
#pragma once

#include <cstdint>

namespace lockstep {

// What a Map kernel can do to its operands a, b and c.
enum class Function : uint8_t {
  kIdentity,
  kAdd,
  kSub,
  kMul,
  kDiv,
  kFma,  // a * b + c, rounded once.
  kMax,
  kMin,
  kLess,    // 1 or 0.
  kEqual,   // 1 or 0.
  kSelect,  // c where a is 0, and b elsewhere.
  kAbs,
  kSqrt,
  kFlushTiny,
  kExp,
  kLog,
  kErf,
  kSoftplus,
  kPow,
  kSin,
  kCos,
  kRelu,
  kLeakyRelu,  // Its parameter is the slope below zero.
  kTanh,
  kSigmoid,
  // In these, a is the activation's output and b is that output's gradient.
  kReluGradient,
  kLeakyReluGradient,
  kTanhGradient,
  kSigmoidGradient,
};
// A new function goes before kReluGradient, where those of model files end.
inline constexpr int kFunctionCount =
    static_cast<int>(Function::kSigmoidGradient) + 1;

// An activation whose derivative follows from its output alone, so that other
// kernels can apply it, or its gradient, as they write their results.
struct Activation {
  enum Kind { kLinear, kRelu, kLeakyRelu, kTanh, kSigmoid };
  Kind kind = kLinear;
  float negative_slope = 0;  // For kLeakyRelu. Never below zero.
};

// Carries a gradient back through the activation that produced `output`, which
// has the gradient's shape: g becomes ActivationDerivative(activation, output,
// g). The default lets the gradient through.
struct ActivationGradient {
  Activation activation;
  const float* output = nullptr;
};

}  // namespace lockstep
