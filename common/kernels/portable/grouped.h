// The products of a convolution whose channels come in groups. Each group is a
// product of its own, and their results lie side by side. kernel.h explains the
// terms and what a kernel's struct must have.
#pragma once

#include <cstdint>

#include "common/kernels/portable/matmul.h"

namespace lockstep {

// A MatMul for each group. `first` has the sizes and factors of group 0, but
// its bias, its output and its activation gradient have groups * n columns.
struct GroupedMatMulArgs {
  int64_t groups = 1;
  // How far each group's factors lie behind those of the group before.
  int64_t a_step = 0;
  int64_t b_step = 0;
  MatMulArgs first;

  LOCKSTEP_PORTABLE int64_t columns() const { return groups * first.n; }

  int64_t tasks() const { return first.m * columns(); }
  LOCKSTEP_PORTABLE void Run(int64_t task) const {
    const int64_t column = task % columns();
    const int64_t group = column / first.n;
    const float* const a =
        first.a.data + group * a_step + first.a.rows.Offset(task / columns());
    const float* const b = first.b.data + group * b_step +
                           first.b.columns.Offset(column % first.n);
    float sum = 0;
    for (int64_t t = 0; t < first.k; ++t)
      sum = fmaf(a[first.a.columns.Offset(t)], b[first.b.rows.Offset(t)], sum);
    first.out[task] = scalar::Backpropagate(
        first.activation_gradient, task,
        scalar::Activate(first.activation, AddBias(sum, first.bias, column)));
  }
};

// A WeightGradient for each group. `first` has the sizes and the `a` of group
// 0, but its `b` and its output have groups * n columns.
struct GroupedWeightGradientArgs {
  int64_t groups = 1;
  int64_t a_step = 0;  // From one group's `a` to the next one's.
  WeightGradientArgs first;

  LOCKSTEP_PORTABLE int64_t columns() const { return groups * first.n; }

  int64_t tasks() const { return groups * first.tasks(); }
  LOCKSTEP_PORTABLE void Run(int64_t task) const {
    const int64_t i = task / columns();
    const int64_t column = task % columns();
    Operand a = first.a;
    a.data += column / first.n * a_step;
    first.lanes.Sum(first.terms_per_row, first.out[task],
                    [&](int64_t t, float sum) {
                      return fmaf(i == first.m ? 1 : a.At(i, t),
                                  first.b[t * columns() + column], sum);
                    });
  }
};

}  // namespace lockstep
