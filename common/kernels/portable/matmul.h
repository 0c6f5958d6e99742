// The matrix products. kernel.h explains the terms and what a kernel's struct
// must have.
#pragma once

#include <cstdint>

#include "common/kernels/portable/backpropagate.h"
#include "common/kernels/portable/lane_sum.h"

namespace lockstep {

// Maps an index to an offset. The index is read as three digits, (outer,
// middle, inner), each with its own stride. That describes a plain stride as
// well as the pixels or the window of a convolution.
struct Axis {
  int64_t outer_stride = 1;
  int middle_size = 1;
  int64_t middle_stride = 0;
  int inner_size = 1;
  int64_t inner_stride = 0;

  LOCKSTEP_PORTABLE int64_t Offset(int64_t index) const {
    if (IsPlain()) return index * outer_stride;
    const int64_t rest = index / inner_size;
    return rest / middle_size * outer_stride +
           rest % middle_size * middle_stride +
           index % inner_size * inner_stride;
  }
  LOCKSTEP_PORTABLE bool IsPlain() const {
    return middle_size == 1 && inner_size == 1;
  }
  LOCKSTEP_PORTABLE bool IsContiguous() const {
    return IsPlain() && outer_stride == 1;
  }
};

// A matrix with element (i, j) at data[rows.Offset(i) + columns.Offset(j)].
struct Operand {
  const float* data = nullptr;
  Axis rows;
  Axis columns;

  LOCKSTEP_PORTABLE static Operand RowMajor(const float* data, int64_t width) {
    return {data, {.outer_stride = width}, {.outer_stride = 1}};
  }
  LOCKSTEP_PORTABLE Operand Transposed() const { return {data, columns, rows}; }
  LOCKSTEP_PORTABLE float At(int64_t i, int64_t j) const {
    return data[rows.Offset(i) + columns.Offset(j)];
  }
};

// Ends a product's chain. Adding +0 leaves no sum at -0, so terms that are zero
// may be skipped, and a bias gives the same bits here as in a later kernel.
LOCKSTEP_PORTABLE float AddBias(float chain, const float* bias, int64_t j) {
  return chain + (bias == nullptr ? 0.0F : bias[j] + 0.0F);
}

// out = back(Activate(a * b + bias)). A call has an `activation` or an
// `activation_gradient`, never both. The latter's `output` may be `out` itself.
struct MatMulArgs {
  int64_t m = 0;
  int64_t n = 0;
  int64_t k = 0;
  Operand a;                    // [m, k]
  Operand b;                    // [k, n]
  const float* bias = nullptr;  // [n], or null for none.
  Activation activation;
  ActivationGradient activation_gradient;
  float* out = nullptr;  // [m, n]

  int64_t tasks() const { return m * n; }
  LOCKSTEP_PORTABLE void Run(int64_t task) const {
    float sum = 0;
    for (int64_t t = 0; t < k; ++t)
      sum = fmaf(a.At(task / n, t), b.At(t, task % n), sum);
    out[task] = scalar::Backpropagate(
        activation_gradient, task,
        scalar::Activate(activation, AddBias(sum, bias, task % n)));
  }
};

// A MatMul for each of `batches` pairs of matrices, which lie back to back.
struct BatchMatMulArgs {
  int64_t batches = 0;
  MatMulArgs first;  // Without a bias or either kind of activation.

  LOCKSTEP_PORTABLE MatMulArgs Product(int64_t batch) const {
    MatMulArgs product = first;
    product.a.data += batch * first.m * first.k;
    product.b.data += batch * first.k * first.n;
    product.out += batch * first.m * first.n;
    return product;
  }

  int64_t tasks() const { return batches * first.tasks(); }
  LOCKSTEP_PORTABLE void Run(int64_t task) const {
    const int64_t size = first.m * first.n;
    Product(task / size).Run(task % size);
  }
};

// The gradient of a kernel and its bias: a * b, as a sum over `lanes`, in which
// each row of the batch has `terms_per_row` terms. `with_bias` adds row m to
// `out`, computed as if a(m, t) were 1.
struct WeightGradientArgs {
  int64_t m = 0;
  int64_t n = 0;
  Operand a;                 // [m, terms]
  const float* b = nullptr;  // [terms, n]
  int64_t terms_per_row = 1;
  SummedLanes lanes;
  bool with_bias = true;
  float* out = nullptr;  // [m + with_bias, n]

  int64_t tasks() const { return (m + with_bias) * n; }
  LOCKSTEP_PORTABLE void Run(int64_t task) const {
    const int64_t i = task / n;
    const int64_t j = task % n;
    lanes.Sum(terms_per_row, out[task], [&](int64_t t, float sum) {
      return fmaf(i == m ? 1 : a.At(i, t), b[t * n + j], sum);
    });
  }
};

}  // namespace lockstep
