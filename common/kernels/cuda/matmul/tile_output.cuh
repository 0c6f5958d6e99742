// The last stage of a MatMul: the bias, the activation or its gradient, and the
// store.
#pragma once

#include <cstdint>

#include "common/kernels/cuda/pack.cuh"
#include "common/kernels/formulas/scalar.h"

namespace lockstep::cuda {

struct Output {
  float* data = nullptr;
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t row_stride = 0;
  const float* bias = nullptr;
  Activation activation;
  ActivationGradient activation_gradient;
  bool in_fours = false;

  bool ComesInFours() const {
    return columns % 4 == 0 && row_stride % 4 == 0 &&
           AlignedForFours(data, bias, activation_gradient.output);
  }
};

// Finishes the kRows x kColumns tile at (first_row, first_column) from its sums
// in shared memory, whose rows start kPitch apart. The whole block calls it.
template <int kRows, int kColumns, int kPitch, int kThreads, int kWidth>
__device__ void StoreTile(const Output& out, int64_t first_row,
                          int64_t first_column, const float* sums) {
  using Values = Pack<kWidth>;
  constexpr int kPerRow = kColumns / kWidth;
  constexpr int kRowStep = kThreads / kPerRow;
  // Loading several rows' activations at once overlaps the trips to memory.
  constexpr int kBatch = kWidth == 4 && kRows >= 4 * kRowStep ? 4 : 1;
  static_assert(kThreads % kPerRow == 0);

  const int column = threadIdx.x % kPerRow * kWidth;
  if (first_column + column >= out.columns) return;
  const int rows = min(int64_t{kRows}, out.rows - first_row);
  const int64_t origin = first_row * out.row_stride + first_column + column;
  Values bias =
      out.bias ? Values::Load(out.bias + first_column + column) : Values{};
  // As in AddBias.
#pragma unroll
  for (int i = 0; i < kWidth; ++i) bias[i] += 0.0F;

#pragma unroll 1
  for (int first = threadIdx.x / kPerRow; first < rows;
       first += kBatch * kRowStep) {
    Values values[kBatch];
    Values activated[kBatch];
#pragma unroll
    for (int i = 0; i < kBatch; ++i) {
      const int row = min(first + i * kRowStep, rows - 1);
      values[i] = Values::Load(sums + row * kPitch + column);
      if (out.activation_gradient.output) {
        activated[i] = Values::Load(out.activation_gradient.output + origin +
                                    row * out.row_stride);
      }
    }
    const auto apply = [&](auto formula) {
#pragma unroll
      for (int i = 0; i < kBatch * kWidth; ++i) {
        float& value = values[i / kWidth][i % kWidth];
        value = formula(value + bias[i % kWidth],
                        activated[i / kWidth][i % kWidth]);
      }
    };
    // Naming the kind here takes the formulas' switches out of the inner loop.
    const auto finish = [&](Activation activation) {
      if (out.activation_gradient.output) {
        apply([&](float sum, float y) {
          return scalar::ActivationDerivative(activation, y, sum);
        });
      } else {
        apply([&](float sum, float) {
          return scalar::Activate(activation, sum);
        });
      }
    };
    const Activation activation = out.activation_gradient.output
                                      ? out.activation_gradient.activation
                                      : out.activation;
    switch (activation.kind) {
      case Activation::kLinear:
        finish({Activation::kLinear});
        break;
      case Activation::kRelu:
        finish({Activation::kRelu});
        break;
      case Activation::kLeakyRelu:
        finish({Activation::kLeakyRelu, activation.negative_slope});
        break;
      case Activation::kTanh:
        finish({Activation::kTanh});
        break;
      case Activation::kSigmoid:
        finish({Activation::kSigmoid});
        break;
    }
#pragma unroll
    for (int i = 0; i < kBatch; ++i) {
      const int row = first + i * kRowStep;
      if (row < rows) values[i].Store(out.data + origin + row * out.row_stride);
    }
  }
}

}  // namespace lockstep::cuda
