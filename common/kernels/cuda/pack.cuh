// Vector loads and stores for the CUDA kernels.
#pragma once

#include <cstdint>

#include "common/kernels/formulas/scalar.h"

namespace lockstep::cuda {

// Neighbouring floats that one instruction loads or stores.
template <int kWidth>
struct alignas(kWidth * sizeof(float)) Pack {
  float values[kWidth];

  __device__ static Pack Load(const float* from) {
    return *reinterpret_cast<const Pack*>(from);
  }
  __device__ void Store(float* to) const {
    *reinterpret_cast<Pack*>(to) = *this;
  }
  __device__ float& operator[](int i) { return values[i]; }
  __device__ float operator[](int i) const { return values[i]; }
};

// Whether a Pack<4> may start at each of the pointers. Null ones count.
template <typename... Floats>
bool AlignedForFours(const Floats*... pointers) {
  return ((reinterpret_cast<uintptr_t>(pointers) % sizeof(Pack<4>) == 0) &&
          ...);
}

// Carries the gradients from element `index` on back through the activation, if
// there is one.
template <int kWidth>
__device__ Pack<kWidth> Backpropagate(
    const ActivationGradient& activation_gradient, int64_t index,
    Pack<kWidth> gradients) {
  if (activation_gradient.output == nullptr) return gradients;
  const auto outputs = Pack<kWidth>::Load(activation_gradient.output + index);
#pragma unroll
  for (int i = 0; i < kWidth; ++i) {
    gradients[i] = scalar::ActivationDerivative(activation_gradient.activation,
                                                outputs[i], gradients[i]);
  }
  return gradients;
}

}  // namespace lockstep::cuda
