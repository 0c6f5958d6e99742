// Asynchronous copies from global memory into a Panel.
#pragma once

#include <cuda_pipeline_primitives.h>

#include <cstdint>

#include "common/kernels/cuda/indexing.cuh"
#include "common/kernels/cuda/pack.cuh"
#include "common/kernels/portable/matmul.h"

namespace lockstep::cuda {

// Whether the matrix's rows are made of aligned runs of four floats.
inline bool RowsComeInFours(const Operand& matrix, int64_t columns) {
  const auto outer_digits_aligned = [](const Axis& axis) {
    return axis.outer_stride % 4 == 0 && axis.middle_stride % 4 == 0;
  };
  const Axis& along = matrix.columns;
  const bool has_runs = along.IsContiguous() ||
                        (along.inner_stride == 1 && along.inner_size % 4 == 0 &&
                         outer_digits_aligned(along));
  return has_runs && columns % 4 == 0 && AlignedForFours(matrix.data) &&
         outer_digits_aligned(matrix.rows) && matrix.rows.inner_stride % 4 == 0;
}

struct Factor {
  // `matrix` has a row for each line and a column for each term.
  Factor(const Operand& matrix, int64_t line_count, bool in_fours)
      : data(matrix.data),
        lines(matrix.rows),
        terms(matrix.columns),
        line_count(line_count),
        in_fours(in_fours),
        dense(in_fours && matrix.rows.IsPlain() && matrix.columns.IsPlain()) {}

  const float* data;
  FastAxis lines;
  FastAxis terms;
  int64_t line_count;
  bool in_fours;  // Whether neighbours in the panel can be copied as a Pack<4>.
  bool dense;     // In fours, and with plain strides.
};

// Terms [first, first + count).
struct Slab {
  int64_t first;
  int count;
};

// The share of one of kThreads threads in filling panels of type P.
template <typename P, int kThreads>
class PanelLoader {
 public:
  // The block has `lines` lines, which begin at `offsets` in the factor.
  __device__ PanelLoader(unsigned thread, const Factor& factor,
                         const int64_t* offsets, int lines)
      : thread_(thread),
        factor_(factor),
        offsets_(offsets),
        lines_(lines),
        origin_(factor.data + offsets[Sweep<4>::Line(thread)] +
                Sweep<4>::Term(thread) * factor.terms.plain_stride()) {}

  __device__ void Fill(P panel, Slab slab) const {
    if (factor_.dense && slab.count == P::kDepth) {
      FillDense(panel, slab.first);
    } else if (factor_.in_fours) {
      FillAny<4>(panel, slab);
    } else {
      FillAny<1>(panel, slab);
    }
  }

 private:
  // The threads cover kLines x kTerms values at once, with kWidth each.
  template <int kWidth>
  struct Sweep {
    static constexpr int kPacks =
        (P::kAlongTerms ? P::kDepth : P::kLines) / kWidth;
    static constexpr int kNeighbours = kPacks < kThreads ? kPacks : kThreads;
    static constexpr int kLines =
        P::kAlongTerms ? kThreads / kNeighbours : kNeighbours * kWidth;
    static constexpr int kTerms = kThreads * kWidth / kLines;
    static_assert(P::kLines % kLines == 0 && P::kDepth % kTerms == 0);
    static_assert(P::kAlongTerms || kLines == P::kLines);

    __device__ static int Line(unsigned thread) {
      return P::kAlongTerms ? thread / kNeighbours
                            : thread % kNeighbours * kWidth;
    }
    __device__ static int Term(unsigned thread) {
      return P::kAlongTerms ? thread % kNeighbours * kWidth
                            : thread / kNeighbours;
    }
  };

  // The common case, in which each address is a constant step from the last.
  __device__ void FillDense(P panel, int64_t first_term) const {
    using S = Sweep<4>;
    static_assert(!P::kAlongTerms || S::kTerms == P::kDepth);
    const int line = S::Line(thread_);
    const int term = S::Term(thread_);
    if constexpr (P::kAlongTerms) {
      const float* from = origin_ + first_term;
#pragma unroll
      for (int i = 0; i < P::kLines; i += S::kLines) {
        if (line + i < lines_) Copy<4>(from, panel.At(line + i, term));
        from += S::kLines * factor_.lines.plain_stride();
      }
    } else if (line < lines_) {
      const float* from = origin_ + first_term * factor_.terms.plain_stride();
#pragma unroll
      for (int i = 0; i < P::kDepth; i += S::kTerms) {
        Copy<4>(from, panel.At(line, term + i));
        from += S::kTerms * factor_.terms.plain_stride();
      }
    }
  }

  template <int kWidth>
  __device__ void FillAny(P panel, Slab slab) const {
    if constexpr (P::kAlongTerms) {
      FillAlongTerms<kWidth>(panel, slab);
    } else {
      FillAcrossLines<kWidth>(panel, slab);
    }
  }

  template <int kWidth>
  __device__ void FillAlongTerms(P panel, Slab slab) const {
    using S = Sweep<kWidth>;
    constexpr int kBatch =
        P::kLines / S::kLines < 4 ? P::kLines / S::kLines : 4;
#pragma unroll 1
    for (int term = S::Term(thread_); term < slab.count; term += S::kTerms) {
      const float* const from =
          factor_.data + factor_.terms.Offset(slab.first + term);
#pragma unroll 1
      for (int first = S::Line(thread_); first < lines_;
           first += kBatch * S::kLines) {
        // The compiler does not move a load past a copy, so load these first.
        int64_t batch[kBatch];
#pragma unroll
        for (int i = 0; i < kBatch; ++i)
          batch[i] = offsets_[first + i * S::kLines];
#pragma unroll
        for (int i = 0; i < kBatch; ++i) {
          const int line = first + i * S::kLines;
          if (line < lines_)
            Copy<kWidth>(from + batch[i], panel.At(line, term));
        }
      }
    }
  }

  template <int kWidth>
  __device__ void FillAcrossLines(P panel, Slab slab) const {
    using S = Sweep<kWidth>;
    const int line = S::Line(thread_);
    if (line >= lines_) return;
    const float* from = factor_.data + offsets_[line];
    int term = S::Term(thread_);
    if (factor_.terms.plain()) {
      const int64_t stride = factor_.terms.plain_stride();
      from += (slab.first + term) * stride;
#pragma unroll 4
      for (; term < slab.count; term += S::kTerms, from += S::kTerms * stride) {
        Copy<kWidth>(from, panel.At(line, term));
      }
      return;
    }
#pragma unroll 1
    for (; term < slab.count; term += S::kTerms) {
      Copy<kWidth>(from + factor_.terms.Offset(slab.first + term),
                   panel.At(line, term));
    }
  }

  template <int kWidth>
  __device__ static void Copy(const float* from, float* to) {
    __pipeline_memcpy_async(to, from, sizeof(Pack<kWidth>));
  }

  const unsigned thread_;
  const Factor& factor_;
  const int64_t* const offsets_;
  const int lines_;
  const float* const
      origin_;  // Of this thread's first copy, if the factor is dense.
};

}  // namespace lockstep::cuda
