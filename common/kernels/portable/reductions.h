// The kernels that reduce an axis to one number, or normalize along it. Their
// sums are in float64. kernel.h explains what a kernel's struct must have.
#pragma once

#include <cmath>
#include <cstdint>

#include "common/base/lanes.h"
#include "common/kernels/formulas/scalar.h"

namespace lockstep {

// A sum along neighbours keeps this many running sums, which fill a CPU's
// vectors.
inline constexpr int kAccumulators = 16;

LOCKSTEP_PORTABLE int64_t BlocksOf(int64_t count, int64_t block) {
  return (count + block - 1) / block;
}

LOCKSTEP_PORTABLE double AddHalves(double (&sums)[kAccumulators]) {
  for (int half = kAccumulators / 2; half > 0; half /= 2) {
    for (int i = 0; i < half; ++i) sums[i] += sums[half + i];
  }
  return sums[0];
}

// The sum of term(0) to term(count - 1). The accumulators take the terms in
// turn, and are then added in halves. Further terms of zero change no bit.
template <typename Term>
LOCKSTEP_PORTABLE double SumAlong(int64_t count, const Term& term) {
  double sums[kAccumulators] = {};
  for (int64_t first = 0; first < count; first += kAccumulators) {
    for (int i = 0; i < kAccumulators && first + i < count; ++i)
      sums[i] += term(first + i);
  }
  return AddHalves(sums);
}

enum class Reduction {
  kSum,
  kNorm,  // The root of the sum of squares.
  kMax,
};

// Reduces each `block` consecutive positions of the middle axis. With one
// column a sum follows SumAlong, and otherwise it goes in order.
struct ReduceArgs {
  Reduction reduction = Reduction::kSum;
  int64_t outer = 0;
  int64_t size = 1;
  int64_t block = 1;
  int64_t columns = 1;
  const float* x = nullptr;  // [outer, size, columns]
  // If set, each x is first multiplied by its element here, and rounded.
  const float* times = nullptr;
  float* out = nullptr;  // [outer, BlocksOf(size, block), columns]

  struct Block {
    int64_t first;  // The index in x of its first position's first column.
    int64_t count;
  };
  // The positions behind one row of `out`.
  LOCKSTEP_PORTABLE Block Positions(int64_t result) const {
    const int64_t start = result % BlocksOf(size, block) * block;
    return {(result / BlocksOf(size, block) * size + start) * columns,
            size - start < block ? size - start : block};
  }
  LOCKSTEP_PORTABLE float Result(double sum) const {
    return static_cast<float>(reduction == Reduction::kNorm ? sqrt(sum) : sum);
  }

  int64_t tasks() const { return outer * BlocksOf(size, block) * columns; }
  LOCKSTEP_PORTABLE void Run(int64_t task) const {
    const Block positions = Positions(task / columns);
    const auto value = [&](int64_t t) {
      const int64_t at = positions.first + t * columns + task % columns;
      return times == nullptr ? x[at] : x[at] * times[at];
    };
    if (reduction == Reduction::kMax) {
      float best = value(0);
      for (int64_t t = 1; t < positions.count; ++t)
        best = scalar::Maximum(best, value(t));
      out[task] = best;
      return;
    }
    const auto term = [&](int64_t t) {
      const double wide = value(t);
      return reduction == Reduction::kNorm ? wide * wide : wide;
    };
    double sum = columns == 1 ? SumAlong(positions.count, term) : 0;
    for (int64_t t = 0; columns > 1 && t < positions.count; ++t) sum += term(t);
    out[task] = Result(sum);
  }
};

// Gives each row the sum, in order, of the rows of its lane.
struct LaneTotalArgs {
  LaneLayout layout;
  int64_t width = 1;
  const float* x = nullptr;  // [layout.rows(), width]
  float* y = nullptr;

  // Each takes a few columns of one lane.
  static constexpr int kColumns = 16;
  int64_t tasks() const {
    return layout.held.count * BlocksOf(width, kColumns);
  }
  int64_t values_per_task() const {
    return BlocksOf(layout.batch_rows, layout.lanes) * kColumns;
  }
  LOCKSTEP_PORTABLE void Run(int64_t task) const {
    const int lane = layout.held.first + task / BlocksOf(width, kColumns);
    const int64_t column = task % BlocksOf(width, kColumns) * kColumns;
    const int64_t count = width - column < kColumns ? width - column : kColumns;
    const int64_t begin = layout.Start(lane) * width + column;
    const int64_t end = layout.Start(lane + 1) * width;
    double sums[kColumns] = {};
    for (int64_t at = begin; at < end; at += width) {
      for (int i = 0; i < count; ++i) sums[i] += x[at + i];
    }
    for (int64_t at = begin; at < end; at += width) {
      for (int i = 0; i < count; ++i) y[at + i] = static_cast<float>(sums[i]);
    }
  }
};

template <typename Term>
LOCKSTEP_PORTABLE float MeanAlong(int64_t count, const Term& term) {
  return static_cast<float>(SumAlong(count, term) / count);
}

// For each vector: y = (x - mean) * scale, with scale = 1 / sqrt(variance +
// epsilon).
struct NormalizeArgs {
  int64_t vectors = 0;
  int64_t width = 1;
  float epsilon = 0;
  const float* x = nullptr;  // [vectors, width]
  float* y = nullptr;
  float* scales = nullptr;  // [vectors]

  int64_t tasks() const { return vectors; }
  LOCKSTEP_PORTABLE void Run(int64_t task) const {
    const float* const from = x + task * width;
    float* const to = y + task * width;
    const float mean = MeanAlong(width, [&](int64_t j) { return from[j]; });
    const float variance = MeanAlong(
        width, [&](int64_t j) { return (from[j] - mean) * (from[j] - mean); });
    const float scale = 1 / sqrtf(variance + epsilon);
    for (int64_t j = 0; j < width; ++j) to[j] = (from[j] - mean) * scale;
    scales[task] = scale;
  }
};

// For each vector: dx = (dy - mean(dy) - y * mean(dy * y)) * scale.
struct NormalizeBackwardArgs {
  int64_t vectors = 0;
  int64_t width = 1;
  const float* y = nullptr;
  const float* scales = nullptr;
  const float* dy = nullptr;
  float* dx = nullptr;

  int64_t tasks() const { return vectors; }
  LOCKSTEP_PORTABLE void Run(int64_t task) const {
    const int64_t first = task * width;
    const float shift =
        MeanAlong(width, [&](int64_t j) { return dy[first + j]; });
    const float tilt = MeanAlong(
        width, [&](int64_t j) { return dy[first + j] * y[first + j]; });
    const float scale = scales[task];
    for (int64_t i = first; i < first + width; ++i)
      dx[i] = (dy[i] - shift - y[i] * tilt) * scale;
  }
};

}  // namespace lockstep
