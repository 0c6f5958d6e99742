// Lays out the operands of the CPU's matrix multiplication for its tiles. It is
// compiled once per target.
#if defined(LOCKSTEP_MATMUL_PACK_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef LOCKSTEP_MATMUL_PACK_INL_H_
#undef LOCKSTEP_MATMUL_PACK_INL_H_
#else
#define LOCKSTEP_MATMUL_PACK_INL_H_
#endif

#include <algorithm>

#include "common/kernels/cpu/matmul_tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lockstep::cpu::HWY_NAMESPACE {

// Lists the offsets of `count` indices from `first` on.
inline void ListOffsets(const Axis axis, int64_t first, int64_t count,
                        int64_t* offsets) {
  if (axis.IsPlain()) {
    for (int64_t i = 0; i < count; ++i)
      offsets[i] = (first + i) * axis.outer_stride;
    return;
  }
  int64_t inner = first % axis.inner_size;
  int64_t middle = first / axis.inner_size % axis.middle_size;
  int64_t line = axis.Offset(first - inner);
  for (const int64_t* const end = offsets + count; offsets != end; inner = 0) {
    const int64_t stop =
        std::min<int64_t>(axis.inner_size, inner + (end - offsets));
    for (; inner < stop; ++inner) *offsets++ = line + inner * axis.inner_stride;
    line += axis.middle_stride;
    if (++middle == axis.middle_size) {
      middle = 0;
      line += axis.outer_stride - axis.middle_size * axis.middle_stride;
    }
  }
}

// Four terms of every fourth column, from `columns[0]` on.
template <typename Tag>
HWY_INLINE auto LoadQuads(Tag d, const float* from, const int64_t* columns) {
  constexpr size_t kFloats = hn::MaxLanes(Tag());
  if constexpr (kFloats == 4) {
    return hn::LoadU(d, from + *columns);
  } else {
    const hn::Half<Tag> half;
    return hn::Combine(d, LoadQuads(half, from, columns + kFloats / 2),
                       LoadQuads(half, from, columns));
  }
}

// Moves four terms of a vector's columns, each column contiguous, into a panel.
HWY_INLINE void TransposeFourTerms(const float* from, const int64_t* columns,
                                   float* to) {
  const Real c0 = LoadQuads(kReals, from, columns);
  const Real c1 = LoadQuads(kReals, from, columns + 1);
  const Real c2 = LoadQuads(kReals, from, columns + 2);
  const Real c3 = LoadQuads(kReals, from, columns + 3);
  const Real low02 = hn::InterleaveLower(kReals, c0, c2);
  const Real low13 = hn::InterleaveLower(kReals, c1, c3);
  const Real high02 = hn::InterleaveUpper(kReals, c0, c2);
  const Real high13 = hn::InterleaveUpper(kReals, c1, c3);
  hn::Store(hn::InterleaveLower(kReals, low02, low13), kReals, to);
  hn::Store(hn::InterleaveUpper(kReals, low02, low13), kReals,
            to + kPanelColumns);
  hn::Store(hn::InterleaveLower(kReals, high02, high13), kReals,
            to + 2 * kPanelColumns);
  hn::Store(hn::InterleaveUpper(kReals, high02, high13), kReals,
            to + 3 * kPanelColumns);
}

// Lays out part of b as panels of [terms, kPanelColumns], with the last vector
// of each row filled up with zeros.
inline void Pack(const Operand& b, int64_t first_term, int64_t terms,
                 int64_t first_column, int64_t columns, float* packed) {
  const auto at = [&](int64_t term, uint64_t column) {
    return packed + (column / kPanelColumns * terms + term) * kPanelColumns +
           column % kPanelColumns;
  };
  int64_t term_offsets[kChunkTerms];
  ListOffsets(b.rows, first_term, terms, term_offsets);
  if (b.columns.IsContiguous()) {
    for (int64_t t = 0; t < terms; ++t) {
      const float* row = b.data + term_offsets[t] + first_column;
      // Rows that lie far apart are more than the CPU's own prefetcher follows.
      constexpr int64_t kAhead = 6;
      if (t + kAhead < terms && b.rows.outer_stride > kBlockColumns) {
        Lines::Over(b.data + term_offsets[t + kAhead] + first_column, columns)
            .Prefetch();
      }
      ForEachVector(0, columns, [&](int64_t j, auto access) HWY_ATTR {
        hn::Store(access.Load(row + j), kReals, at(t, j));
      });
    }
    return;
  }

  int64_t column_offsets[kBlockColumns];
  ListOffsets(b.columns, first_column, columns, column_offsets);
  // A mirrored kernel is contiguous within each tap.
  const bool in_fours = b.rows.IsContiguous() ||
                        (b.rows.inner_stride == 1 &&
                         b.rows.inner_size % 4 == 0 && first_term % 4 == 0);
  const int64_t fast_terms = in_fours ? terms / 4 * 4 : 0;
  const int64_t fast_columns = columns / kWidth * kWidth;
  for (int64_t j = 0; j < fast_columns; j += kWidth) {
    for (int64_t t = 0; t < fast_terms; t += 4) {
      TransposeFourTerms(b.data + term_offsets[t], column_offsets + j,
                         at(t, j));
    }
  }
  for (int64_t j = 0; j < hwy::RoundUpTo(columns, kWidth); ++j) {
    for (int64_t t = j < fast_columns ? fast_terms : 0; t < terms; ++t) {
      *at(t, j) = j < columns ? b.data[term_offsets[t] + column_offsets[j]] : 0;
    }
  }
}

}  // namespace lockstep::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
