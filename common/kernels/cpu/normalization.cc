// Plain loops, which the compiler turns into each target's vectors. It may not
// reorder or fuse their operations, so all give the same bits.
#include "common/kernels/cpu/normalization.h"

#include <algorithm>
#include <cmath>

#include "common/kernels/cpu/elementwise.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "common/kernels/cpu/normalization.cc"
#include "hwy/foreach_target.h"
// Must follow foreach_target.h.
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace lockstep::cpu::HWY_NAMESPACE {
namespace {

// Columns that are summed at once, so that their sums fit on the stack.
constexpr int64_t kColumns = 256;

template <typename Term>
HWY_INLINE float MeanAlong(int64_t width, const Term& term) {
  constexpr int kAccumulators = 8;
  double sums[kAccumulators] = {};
  int64_t j = 0;
  for (; j + kAccumulators <= width; j += kAccumulators) {
    for (int i = 0; i < kAccumulators; ++i) sums[i] += term(j + i);
  }
  for (int i = 0; j + i < width; ++i) sums[i] += term(j + i);
  double total = 0;
  for (const double sum : sums) total += sum;
  return static_cast<float>(total / width);
}

// Consecutive vectors.
struct Span {
  int64_t begin;
  int64_t end;
};

Span LaneVectors(const Normalization& args, int64_t index) {
  const int lane = args.layout.held.first + index;
  return {args.layout.Start(lane) * args.vectors_per_row,
          args.layout.Start(lane + 1) * args.vectors_per_row};
}

// out[j] = the sum over the vectors of term(vector, j), over `divisor`.
template <typename Term>
HWY_INLINE void SumColumns(Span vectors, int64_t width, int64_t divisor,
                           float* out, const Term& term) {
  for (int64_t first = 0; first < width; first += kColumns) {
    const int64_t count = std::min(kColumns, width - first);
    double sums[kColumns] = {};
    for (int64_t v = vectors.begin; v < vectors.end; ++v) {
      for (int64_t j = 0; j < count; ++j) sums[j] += term(v, first + j);
    }
    for (int64_t j = 0; j < count; ++j) {
      out[first + j] =
          static_cast<float>(sums[j] / std::max<int64_t>(divisor, 1));
    }
  }
}

HWY_INLINE float Inverse(float variance, float epsilon) {
  return 1 / std::sqrt(variance + epsilon);
}

void NormalizeVectors(Span vectors, const Normalization& args, float* y) {
  const int64_t n = args.width;
  const float* const gamma = args.parameters;
  for (int64_t v = vectors.begin; v < vectors.end; ++v) {
    const float* const x = args.x + v * n;
    const float mean = MeanAlong(n, [&](int64_t j) HWY_ATTR { return x[j]; });
    const float variance = MeanAlong(
        n, [&](int64_t j) HWY_ATTR { return (x[j] - mean) * (x[j] - mean); });
    const float inverse = Inverse(variance, args.epsilon);
    for (int64_t j = 0; j < n; ++j)
      y[v * n + j] = (x[j] - mean) * inverse * gamma[j] + gamma[n + j];
    args.statistics[2 * v] = mean;
    args.statistics[2 * v + 1] = variance;
  }
}

// `mean` is followed by the variances.
void NormalizeColumns(Span vectors, const Normalization& args,
                      const float* mean, float* y) {
  const int64_t n = args.width;
  for (int64_t first = 0; first < n; first += kColumns) {
    const int64_t count = std::min(kColumns, n - first);
    const float* const beta = args.parameters + n + first;
    float scale[kColumns];
    for (int64_t j = 0; j < count; ++j) {
      scale[j] = Inverse(mean[n + first + j], args.epsilon) *
                 args.parameters[first + j];
    }
    for (int64_t at = vectors.begin * n + first; at < vectors.end * n;
         at += n) {
      for (int64_t j = 0; j < count; ++j)
        y[at + j] = (args.x[at + j] - mean[first + j]) * scale[j] + beta[j];
    }
  }
}

void VectorsBackward(Span vectors, const NormalizeBackwardArgs& args,
                     float* sums) {
  const Normalization& forward = args.normalization;
  const int64_t n = forward.width;
  const float* const gamma = forward.parameters;
  const auto normal = [&](int64_t v, int64_t j) HWY_ATTR {
    return (forward.x[v * n + j] - forward.statistics[2 * v]) *
           Inverse(forward.statistics[2 * v + 1], forward.epsilon);
  };
  SumColumns(vectors, n, 1, sums, [&](int64_t v, int64_t j) HWY_ATTR {
    return args.dy[v * n + j] * normal(v, j);
  });
  for (int64_t v = vectors.begin; args.dx != nullptr && v < vectors.end; ++v) {
    const float* const dy = args.dy + v * n;
    const float x_mean = forward.statistics[2 * v];
    const float inverse =
        Inverse(forward.statistics[2 * v + 1], forward.epsilon);
    const float* const x = forward.x + v * n;
    const float shift =
        MeanAlong(n, [&](int64_t j) HWY_ATTR { return dy[j] * gamma[j]; });
    const float tilt = MeanAlong(n, [&](int64_t j) HWY_ATTR {
      return dy[j] * gamma[j] * ((x[j] - x_mean) * inverse);
    });
    for (int64_t j = 0; j < n; ++j) {
      args.dx[v * n + j] =
          (dy[j] * gamma[j] - shift - (x[j] - x_mean) * inverse * tilt) *
          inverse;
    }
  }
}

// Takes beta's gradient from `sums`.
void ColumnsBackward(Span vectors, const NormalizeBackwardArgs& args,
                     const float* mean, float* sums) {
  const Normalization& forward = args.normalization;
  const int64_t n = forward.width;
  const float* const x = forward.x;
  SumColumns(vectors, n, 1, sums, [&](int64_t v, int64_t j) HWY_ATTR {
    return args.dy[v * n + j] * (x[v * n + j] - mean[j]);
  });
  const auto count =
      static_cast<float>(std::max<int64_t>(vectors.end - vectors.begin, 1));
  for (int64_t first = 0; first < n; first += kColumns) {
    const int64_t columns = std::min(kColumns, n - first);
    float scale[kColumns];
    float shift[kColumns];
    float tilt[kColumns];
    for (int64_t j = 0; j < columns; ++j) {
      const float inverse = Inverse(mean[n + first + j], forward.epsilon);
      sums[first + j] *= inverse;
      scale[j] = inverse * forward.parameters[first + j];
      shift[j] = sums[n + first + j] / count;
      tilt[j] = sums[first + j] / count * inverse;
    }
    for (int64_t at = vectors.begin * n + first;
         args.dx != nullptr && at < vectors.end * n; at += n) {
      for (int64_t j = 0; j < columns; ++j) {
        args.dx[at + j] = (args.dy[at + j] - shift[j] -
                           (x[at + j] - mean[first + j]) * tilt[j]) *
                          scale[j];
      }
    }
  }
  const float share = count / static_cast<float>(forward.layout.batch_rows *
                                                 forward.vectors_per_row);
  for (int64_t j = 0; j < 2 * n; ++j) sums[2 * n + j] = mean[j] * share;
}

}  // namespace

void NormalizeOnTarget(int64_t begin, int64_t end, Normalization args,
                       float* y) {
  const int64_t n = args.width;
  const Span rows = {begin * args.vectors_per_row, end * args.vectors_per_row};
  if (args.over == Normalization::kVector)
    return NormalizeVectors(rows, args, y);
  if (args.over == Normalization::kStored)
    return NormalizeColumns(rows, args, args.parameters + 2 * n, y);
  for (int64_t lane = begin; lane < end; ++lane) {
    const Span vectors = LaneVectors(args, lane);
    const int64_t count = vectors.end - vectors.begin;
    float* const mean = args.statistics + lane * 2 * n;
    SumColumns(vectors, n, count, mean, [&](int64_t v, int64_t j) HWY_ATTR {
      return args.x[v * n + j];
    });
    SumColumns(vectors, n, count, mean + n, [&](int64_t v, int64_t j) HWY_ATTR {
      return (args.x[v * n + j] - mean[j]) * (args.x[v * n + j] - mean[j]);
    });
    NormalizeColumns(vectors, args, mean, y);
  }
}

void NormalizeBackwardOnTarget(int64_t begin, int64_t end,
                               NormalizeBackwardArgs args) {
  const Normalization& forward = args.normalization;
  const int64_t n = forward.width;
  const bool by_lane = forward.over == Normalization::kLane;
  for (int64_t lane = begin; lane < end; ++lane) {
    const Span vectors = LaneVectors(forward, lane);
    float* const sums = args.lane_sums + lane * (by_lane ? 4 : 2) * n;
    SumColumns(vectors, n, 1, sums + n, [&](int64_t v, int64_t j) HWY_ATTR {
      return args.dy[v * n + j];
    });
    by_lane ? ColumnsBackward(vectors, args, forward.statistics + lane * 2 * n,
                              sums)
            : VectorsBackward(vectors, args, sums);
    if (args.dx != nullptr &&
        args.activation_gradient.activation.kind != Activation::kLinear) {
      Map(vectors.begin * n, vectors.end * n, args.dx, {},
          args.activation_gradient, args.dx);
    }
  }
}

}  // namespace lockstep::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lockstep::cpu {

HWY_EXPORT(NormalizeOnTarget);
HWY_EXPORT(NormalizeBackwardOnTarget);

void Normalize(int64_t begin, int64_t end, const Normalization& args,
               float* y) {
  HWY_DYNAMIC_DISPATCH(NormalizeOnTarget)(begin, end, args, y);
}

void NormalizeBackward(int64_t begin, int64_t end,
                       const NormalizeBackwardArgs& args) {
  HWY_DYNAMIC_DISPATCH(NormalizeBackwardOnTarget)(begin, end, args);
}

}  // namespace lockstep::cpu
#endif
