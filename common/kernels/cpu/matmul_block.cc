// The one matrix multiplication behind dense layers, convolutions, LSTMs and
// all their gradients. `a` is read in place, one element at a time through a
// table of offsets, so a convolution needs no im2col buffer. `b` is packed.
#include "common/kernels/cpu/matmul_block.h"

#include <algorithm>
#include <array>
#include <bit>
#include <utility>

#include "hwy/cache_control.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "common/kernels/cpu/matmul_block.cc"
#include "hwy/foreach_target.h"
// Must follow foreach_target.h.
#include "common/kernels/cpu/vector_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lockstep::cpu::HWY_NAMESPACE {
namespace {

// A tile's sums fill three quarters of the vector registers.
constexpr int kTileVectors = HWY_REGISTERS >= 32 ? 4 : 2;
constexpr int64_t kPanelColumns = kTileVectors * kWidth;

// The part of one chain that lies in the current chunk of terms.
struct Segment {
  int begin;
  int end;
  int from;    // The level that holds the chain so far, or -1.
  int merges;  // Levels [0, merges) hold finished subtrees to its left.
  int to;      // The level that takes the result.
};

struct Tile {
  const float* a_rows[kTileRows];
  const int64_t* a_offsets;
  const float* panel;  // [terms, kPanelColumns]
  const Segment* segments;
  int segment_count;
  float* sums;  // [level, row, kBlockColumns]
  int64_t level_stride;
};

// With kOnes, the last row of `a` is all ones.
template <int kRows, int kVectors, bool kOnes>
void MultiplyTile(const Tile& tile) {
  const float* a_rows[kRows];
  std::copy_n(tile.a_rows, kRows, a_rows);
  for (int s = 0; s < tile.segment_count; ++s) {
    const Segment segment = tile.segments[s];
    Real sums[kRows * kVectors];
    const auto at = [&](int level, int i) HWY_ATTR {
      return tile.sums + level * tile.level_stride +
             i / kVectors * kBlockColumns + i % kVectors * kWidth;
    };
    HWY_UNROLL(24)
    for (int i = 0; i < kRows * kVectors; ++i) {
      sums[i] =
          segment.from < 0 ? Splat(0) : hn::Load(kReals, at(segment.from, i));
    }
    const float* b = tile.panel + segment.begin * kPanelColumns;
    const int64_t* const end = tile.a_offsets + segment.end;
    for (const int64_t* offset = tile.a_offsets + segment.begin; offset != end;
         ++offset, b += kPanelColumns) {
      Real b_row[kVectors];
      HWY_UNROLL(4)
      for (int v = 0; v < kVectors; ++v)
        b_row[v] = hn::Load(kReals, b + v * kWidth);
      HWY_UNROLL(6)
      for (int r = 0; r < kRows - kOnes; ++r) {
        const Real a = Splat(a_rows[r][*offset]);
        HWY_UNROLL(4)
        for (int v = 0; v < kVectors; ++v) {
          sums[r * kVectors + v] = Fma(a, b_row[v], sums[r * kVectors + v]);
        }
      }
      if constexpr (kOnes) {
        HWY_UNROLL(4)
        for (int v = 0; v < kVectors; ++v) {
          sums[(kRows - 1) * kVectors + v] =
              sums[(kRows - 1) * kVectors + v] + b_row[v];
        }
      }
    }
    for (int level = 0; level < segment.merges; ++level) {
      HWY_UNROLL(24)
      for (int i = 0; i < kRows * kVectors; ++i) {
        sums[i] = hn::Load(kReals, at(level, i)) + sums[i];
      }
    }
    float* const to = at(segment.to, 0);
    HWY_UNROLL(24)
    for (int i = 0; i < kRows * kVectors; ++i) {
      hn::Store(sums[i], kReals,
                to + i / kVectors * kBlockColumns + i % kVectors * kWidth);
    }
  }
}

template <size_t... kIndex>
constexpr auto TileTable(std::index_sequence<kIndex...> /*unused*/) {
  return std::array{
      &MultiplyTile<kIndex / 2 / kTileVectors + 1,
                    kIndex / 2 % kTileVectors + 1, kIndex % 2 == 1>...};
}

auto ChooseTile(int64_t rows, int64_t columns, bool ones) {
  static constexpr auto kTable =
      TileTable(std::make_index_sequence<kTileRows * kTileVectors * 2>());
  const int64_t vectors = (columns + kWidth - 1) / kWidth;
  return kTable[((rows - 1) * kTileVectors + vectors - 1) * 2 + ones];
}

// Steps through an axis without dividing.
class AxisWalk {
 public:
  AxisWalk(const Axis& axis, int64_t index)
      : axis_(axis),
        offset_(axis.Offset(index)),
        inner_(index % axis.inner_size),
        middle_(index / axis.inner_size % axis.middle_size) {}

  HWY_INLINE int64_t Next() {
    const int64_t offset = offset_;
    offset_ += axis_.inner_stride;
    if (++inner_ == axis_.inner_size) {
      inner_ = 0;
      offset_ += axis_.middle_stride - axis_.inner_size * axis_.inner_stride;
      if (++middle_ == axis_.middle_size) {
        middle_ = 0;
        offset_ += axis_.outer_stride - axis_.middle_size * axis_.middle_stride;
      }
    }
    return offset;
  }

  void Fill(int64_t count, int64_t* offsets) {
    if (axis_.IsPlain()) {
      for (int64_t i = 0; i < count; ++i)
        offsets[i] = offset_ + i * axis_.outer_stride;
      offset_ += count * axis_.outer_stride;
    } else {
      for (int64_t i = 0; i < count; ++i) offsets[i] = Next();
    }
  }

 private:
  const Axis axis_;
  int64_t offset_;
  int64_t inner_;
  int64_t middle_;
};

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

// Rows that lie far apart are more than the CPU's own prefetcher follows.
HWY_INLINE void PrefetchRow(const float* row, int64_t columns) {
  constexpr int64_t kLineFloats = 16;
  for (int64_t j = 0; j < columns; j += kLineFloats) hwy::Prefetch(row + j);
}

// Lays out part of b as panels of [terms, kPanelColumns], with the last vector
// of each row filled up with zeros.
void Pack(const Operand& b, int64_t first_term, int64_t terms,
          int64_t first_column, int64_t columns, float* packed) {
  const auto at = [&](int64_t term, uint64_t column) {
    return packed + (column / kPanelColumns * terms + term) * kPanelColumns +
           column % kPanelColumns;
  };
  int64_t term_offsets[kChunkTerms];
  AxisWalk(b.rows, first_term).Fill(terms, term_offsets);
  if (b.columns.IsContiguous()) {
    for (int64_t t = 0; t < terms; ++t) {
      const float* row = b.data + term_offsets[t] + first_column;
      constexpr int64_t kAhead = 6;
      if (t + kAhead < terms && b.rows.outer_stride > kBlockColumns)
        PrefetchRow(b.data + term_offsets[t + kAhead] + first_column, columns);
      ForEachVector(0, columns, [&](int64_t j, auto access) HWY_ATTR {
        hn::Store(access.Load(row + j), kReals, at(t, j));
      });
    }
    return;
  }

  int64_t column_offsets[kBlockColumns];
  AxisWalk(b.columns, first_column).Fill(columns, column_offsets);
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

// Lists what the terms [begin, end) add to the chains from `chain` on, and
// advances `chain` past those that they complete. Finished subtrees wait like
// the digits of a binary counter: one of 2^n chains at level n.
int ListSegments(const Block& block, int64_t begin, int64_t end, int& chain,
                 Segment* segments) {
  const int in_progress = std::countr_zero<unsigned>(block.chains) + 1;
  int count = 0;
  for (; chain < block.chains; ++chain) {
    const int64_t first = block.bounds[chain];
    const int64_t last = block.bounds[chain + 1];
    if (first == end && last > end) break;
    const bool complete = last <= end;
    const int merges = complete ? std::countr_one<unsigned>(chain) : 0;
    segments[count++] = {
        .begin = static_cast<int>(std::max(first, begin) - begin),
        .end = static_cast<int>(std::min(last, end) - begin),
        .from = first < begin || block.carry ? in_progress : -1,
        .merges = merges,
        .to = complete ? merges : in_progress};
    if (!complete) break;
  }
  return count;
}

// Writes finished sums out, through the bias and the activation or its
// gradient. The kinds are template arguments to keep their branches out of the
// loop.
template <Activation::Kind kActivation, Activation::Kind kDerivative>
void Finish(const Block& block, int64_t first_row, int64_t rows,
            const float* bias, const float* sums) {
  const MatMulArgs& matmul = *block.matmul;
  const Activation activation = {kActivation, matmul.activation.negative_slope};
  const ActivationGradient activation_gradient = {
      {kDerivative, matmul.activation_gradient.activation.negative_slope},
      matmul.activation_gradient.output};
  float* const out = matmul.out;
  const int64_t stride = block.out_stride;
  const int64_t first = first_row * stride + block.column_begin;
  const int64_t columns = block.column_end - block.column_begin;
  for (int64_t r = 0; r < rows; ++r) {
    ForEachVector(0, columns, [&](int64_t j, auto access) HWY_ATTR {
      const int64_t index = first + r * stride + j;
      const Real sum = hn::Load(kReals, sums + r * kBlockColumns + j) +
                       hn::Load(kReals, bias + j);
      access.Store(Backpropagate(activation_gradient, index, access,
                                 Activate(activation, sum)),
                   out + index);
    });
  }
}

constexpr int kActivationKinds = Activation::kSigmoid + 1;

// A call has an activation or an activation gradient, never both.
template <size_t... kKind>
auto ChooseFinish(const MatMulArgs& matmul,
                  std::index_sequence<kKind...> /*unused*/) {
  static constexpr std::array kForward = {
      &Finish<static_cast<Activation::Kind>(kKind), Activation::kLinear>...};
  static constexpr std::array kBackward = {
      &Finish<Activation::kLinear, static_cast<Activation::Kind>(kKind)>...};
  return matmul.activation.kind == Activation::kLinear
             ? kBackward[matmul.activation_gradient.activation.kind]
             : kForward[matmul.activation.kind];
}

}  // namespace

void MultiplyBlockOnTarget(const Block& block, Workspace& workspace) {
  const MatMulArgs& matmul = *block.matmul;
  const int64_t columns = block.column_end - block.column_begin;
  const int64_t first_term = block.bounds[0];
  const int64_t last_term = block.bounds[block.chains];
  // With one chunk every strip of rows finishes at once, so all can use the
  // same few sums, which stay in the first-level cache.
  const bool one_chunk = last_term - first_term <= kChunkTerms;
  const int root = std::countr_zero<unsigned>(block.chains);
  const auto finish =
      ChooseFinish(matmul, std::make_index_sequence<kActivationKinds>());

  HWY_ALIGN float bias[kBlockColumns] = {};
  if (matmul.bias != nullptr) {
    // As in AddBias.
    for (int64_t j = 0; j < columns; ++j)
      bias[j] = matmul.bias[block.column_begin + j] + 0.0F;
  }
  int64_t a_offsets[kChunkTerms];
  Segment segments[kMaxLanes];
  Tile tile = {.a_offsets = a_offsets,
               .segments = segments,
               .level_stride =
                   (one_chunk ? kTileRows : block.row_end - block.row_begin) *
                   kBlockColumns};

  AxisWalk a_terms(matmul.a.columns, first_term);
  int chain = 0;
  for (int64_t begin = first_term; chain < block.chains; begin += kChunkTerms) {
    const int64_t terms = std::min(kChunkTerms, last_term - begin);
    tile.segment_count =
        ListSegments(block, begin, begin + terms, chain, segments);
    a_terms.Fill(terms, a_offsets);
    float* const packed = block.kept ? block.kept + begin * kBlockColumns
                                     : workspace.packed.get();
    if (!block.is_packed)
      Pack(matmul.b, begin, terms, block.column_begin, columns, packed);

    AxisWalk a_rows(matmul.a.rows, block.row_begin);
    for (int64_t row = block.row_begin; row < block.row_end; row += kTileRows) {
      const int64_t rows = std::min(kTileRows, block.row_end - row);
      const bool ones = row + rows > matmul.m;
      for (int64_t r = 0; r < rows - ones; ++r) {
        tile.a_rows[r] = matmul.a.data + a_rows.Next();
      }
      for (int64_t r = 0; r < rows && chain == block.chains &&
                          block.out_stride > kBlockColumns;
           ++r) {
        const int64_t index = (row + r) * block.out_stride + block.column_begin;
        PrefetchRow(matmul.out + index, columns);
        if (matmul.activation_gradient.activation.kind != Activation::kLinear)
          PrefetchRow(matmul.activation_gradient.output + index, columns);
      }
      float* const strip =
          workspace.sums.get() +
          (one_chunk ? 0 : row - block.row_begin) * kBlockColumns;
      for (int64_t r = 0; block.carry && begin == first_term && r < rows; ++r) {
        std::copy_n(
            matmul.out + (row + r) * block.out_stride + block.column_begin,
            columns,
            strip + (root + 1) * tile.level_stride + r * kBlockColumns);
      }
      for (int64_t j = 0; j < columns; j += kPanelColumns) {
        tile.panel = packed + j * terms;
        tile.sums = strip + j;
        ChooseTile(rows, std::min(kPanelColumns, columns - j), ones)(tile);
      }
      if (chain == block.chains) {
        finish(block, row, rows, bias, strip + root * tile.level_stride);
      }
    }
  }
}

}  // namespace lockstep::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lockstep::cpu {

HWY_EXPORT(MultiplyBlockOnTarget);

void MultiplyBlock(const Block& block, Workspace& workspace) {
  HWY_DYNAMIC_DISPATCH(MultiplyBlockOnTarget)(block, workspace);
}

}  // namespace lockstep::cpu
#endif
