// The one matrix multiplication behind dense layers, convolutions, LSTMs and
// all their gradients. `a` is read in place, one element at a time through
// tables of offsets, so a convolution needs no im2col buffer. `b` is packed,
// unless it lies well already.
#include "common/kernels/cpu/matmul_block.h"

#include <algorithm>
#include <bit>

#include "common/kernels/cpu/prefetch_queue.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "common/kernels/cpu/matmul_block.cc"
#include "hwy/foreach_target.h"
// Must follow foreach_target.h.
#include "common/kernels/cpu/matmul_pack-inl.h"
#include "common/kernels/cpu/matmul_tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lockstep::cpu::HWY_NAMESPACE {
namespace {

using hwy::DivCeil;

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

// A call has an activation or an activation gradient, never both.
Epilogue EpilogueOf(const MatMulArgs& matmul) {
  const bool forward = matmul.activation.kind != Activation::kLinear;
  const Activation activation =
      forward ? matmul.activation : matmul.activation_gradient.activation;
  switch (activation.kind) {
    case Activation::kLinear:
      return {Epilogue::kLinear};
    case Activation::kRelu:
    case Activation::kLeakyRelu:
      return {forward ? Epilogue::kRectify : Epilogue::kRectifyGradient,
              activation.negative_slope,
              activation.kind == Activation::kRelu ? 0 : ~0U};
    case Activation::kTanh:
    case Activation::kSigmoid:
      break;
  }
  return {};
}

// The part of b that is in the cache at one time.
struct Slab {
  int64_t column = 0;
  int64_t columns = 0;  // 0 if there is no such slab.
  int64_t term = 0;
  int64_t terms = 0;
};

// Takes a block through one slab after another: down the terms, and then on to
// the next columns.
class BlockProduct {
 public:
  BlockProduct(const Block& block, Workspace& workspace)
      : block_(block),
        matmul_(*block.matmul),
        workspace_(workspace),
        first_term_(block.bounds[0]),
        last_term_(block.bounds[block.chains]),
        one_chunk_(last_term_ - first_term_ <= kChunkTerms),
        chunk_terms_(one_chunk_ ? kChunkTerms : EvenChunkTerms()),
        root_(std::countr_zero<unsigned>(block.chains)),
        epilogue_(EpilogueOf(matmul_)) {
    tiles_.a = matmul_.a.data;
    tiles_.a_terms = a_terms_;
    tiles_.segments = segments_;
    // With one chunk every strip of rows finishes at once, so all can use the
    // same few sums, which stay in the first-level cache.
    tiles_.level_stride =
        (one_chunk_ ? kTileRows : block.row_end - block.row_begin) *
        kBlockColumns;
    tiles_.sums_step = one_chunk_ ? 0 : kTileRows * kBlockColumns;
    tiles_.out_stride = block.out_stride;
    tiles_.prefetches = &prefetches_;
  }

  void Run() {
    int chain = 0;
    for (Slab slab = SlabAt(block_.column_begin, first_term_); slab.columns > 0;
         slab = next_) {
      if (slab.term == first_term_) {
        chain = 0;
        ReadBias(slab);
      }
      tiles_.segment_count = ListSegments(
          block_, slab.term, slab.term + slab.terms, chain, segments_);
      finishes_ = chain == block_.chains;
      next_ = finishes_ ? SlabAt(slab.column + kBlockColumns, first_term_)
                        : SlabAt(slab.column, slab.term + slab.terms);
      ListOffsets(matmul_.a.columns, slab.term, slab.terms, a_terms_);
      PlaceB(slab);
      if (block_.prefetches) PlanPrefetchesOfB();
      for (int64_t row = block_.row_begin; row < block_.row_end;
           row += kLongBlockRows)
        MultiplyRows(slab, row, std::min(block_.row_end, row + kLongBlockRows));
    }
  }

 private:
  int64_t EvenChunkTerms() const {
    const int64_t terms = last_term_ - first_term_;
    return hwy::RoundUpTo(DivCeil(terms, DivCeil(terms, kChunkTerms)),
                          kLineFloats);
  }

  Slab SlabAt(int64_t column, int64_t term) const {
    return {column,
            std::clamp<int64_t>(block_.column_end - column, 0, kBlockColumns),
            term, std::min(chunk_terms_, last_term_ - term)};
  }

  void ReadBias(const Slab& slab) {
    std::fill_n(bias_, hwy::RoundUpTo(slab.columns, kWidth), 0.0F);
    // As in AddBias.
    for (int64_t j = 0; matmul_.bias != nullptr && j < slab.columns; ++j)
      bias_[j] = matmul_.bias[(slab.column + j) * block_.bias_stride] + 0.0F;
  }

  // Packing costs about as much as one strip of rows. It pays if many strips
  // would otherwise read lines that are split, or that share few cache sets.
  bool ReadsBInPlace(const Slab& slab) const {
    const Operand& b = matmul_.b;
    if (!b.columns.IsContiguous() || !b.rows.IsPlain() ||
        slab.columns % kWidth != 0 || block_.kept != nullptr)
      return false;
    const int64_t stride = b.rows.outer_stride;
    const int64_t strips =
        DivCeil(block_.row_end - block_.row_begin, kTileRows);
    const bool is_aligned =
        reinterpret_cast<uintptr_t>(b.data) % (kWidth * sizeof(float)) == 0 &&
        stride % kWidth == 0;
    return strips <= 2 ||
           (is_aligned && stride <= (strips <= 16 ? 4 : 2) * kPanelColumns);
  }

  void PlaceB(const Slab& slab) {
    const Operand& b = matmul_.b;
    const int64_t stride = b.rows.outer_stride;
    if (ReadsBInPlace(slab)) {
      b_ = b.data + slab.term * stride + slab.column;
      b_column_step_ = 1;
      tiles_.b_stride = stride;
      return;
    }
    float* const packed = block_.kept == nullptr
                              ? workspace_.packed.get()
                              : block_.kept + slab.column * last_term_ +
                                    slab.term * kBlockColumns;
    if (!block_.is_packed)
      Pack(b, slab.term, slab.terms, slab.column, slab.columns, packed);
    b_ = packed;
    b_column_step_ = slab.terms;
    tiles_.b_stride = kPanelColumns;
  }

  // Takes up to kLongBlockRows rows through a slab, a strip of them at a time.
  void MultiplyRows(const Slab& slab, int64_t begin, int64_t end) {
    ListOffsets(matmul_.a.rows, begin, end - begin, a_rows_);
    const bool stores =
        epilogue_.kind != Epilogue::kNone && slab.columns % kWidth == 0;
    tiles_.epilogue = finishes_ && stores ? epilogue_ : Epilogue();
    const bool loads_carry = block_.carry && slab.term == first_term_;
    // Unless there is something to do between the strips, one call takes all
    // that are whole.
    const bool together =
        !block_.prefetches && !loads_carry && (stores || !finishes_);
    for (int64_t row = begin; row < end;) {
      const int64_t rows = std::min(kTileRows, end - row);
      const int64_t whole = (std::min(end, matmul_.m) - row) / kTileRows;
      tiles_.count = together ? std::max<int64_t>(whole, 1) : 1;
      tiles_.a_rows = a_rows_ + (row - begin);
      float* const sums =
          workspace_.sums.get() +
          (one_chunk_ ? 0 : row - block_.row_begin) * kBlockColumns;
      const int64_t first = row * block_.out_stride + slab.column;
      if (loads_carry) LoadCarry(first, rows, slab.columns, sums);
      if (block_.prefetches) QueuePrefetches(slab, row);
      for (int64_t j = 0; j < slab.columns; j += kPanelColumns) {
        tiles_.b = b_ + j * b_column_step_;
        tiles_.sums = sums + j;
        tiles_.bias = bias_ + j;
        tiles_.out = matmul_.out + first + j;
        if (epilogue_.kind == Epilogue::kRectifyGradient)
          tiles_.activated = matmul_.activation_gradient.output + first + j;
        ChooseTile(rows, std::min(kPanelColumns, slab.columns - j),
                   row + rows > matmul_.m)(tiles_);
      }
      if (finishes_ && !stores)
        Finish(first, rows, slab.columns, sums + root_ * tiles_.level_stride);
      row += rows * tiles_.count;
    }
  }

  void LoadCarry(int64_t first, int64_t rows, int64_t columns,
                 float* sums) const {
    for (int64_t r = 0; r < rows; ++r) {
      std::copy_n(matmul_.out + first + r * block_.out_stride, columns,
                  sums + (root_ + 1) * tiles_.level_stride + r * kBlockColumns);
    }
  }

  // Writes out the finished sums that no Epilogue has.
  void Finish(int64_t first, int64_t rows, int64_t columns,
              const float* sums) const {
    const Activation activation = matmul_.activation;
    const ActivationGradient gradient = matmul_.activation_gradient;
    for (int64_t r = 0; r < rows; ++r, first += block_.out_stride) {
      ForEachVector(0, columns, [&](int64_t j, auto access) HWY_ATTR {
        const Real sum = hn::Load(kReals, sums + r * kBlockColumns + j) +
                         hn::Load(kReals, bias_ + j);
        access.Store(Backpropagate(gradient, first + j, access,
                                   Activate(activation, sum)),
                     matmul_.out + first + j);
      });
    }
  }

  // While the strip at `row` is computed, these are fetched: the next strip's
  // part of `a` and of the output, and a share of the next slab.
  void QueuePrefetches(const Slab& slab, int64_t row) {
    prefetches_.Reset(DivCeil(slab.columns, kPanelColumns) *
                      DivCeil(slab.terms, PrefetchQueue::kTermsPerIssue));
    const bool is_last = row + kTileRows >= block_.row_end;
    const Slab& next = is_last ? next_ : slab;
    const int64_t next_row = is_last ? block_.row_begin : row + kTileRows;
    if (next.columns > 0) {
      QueueA(next, next_row, is_last);
      if (next.term + next.terms == last_term_) QueueOutput(next, next_row);
    }
    if (block_.row_end - row <= kStripsThatFetchB * kTileRows) QueueB();
  }

  void QueueA(const Slab& slab, int64_t row, bool is_first) {
    const Operand& a = matmul_.a;
    // Neighbouring windows of a convolution share most of their lines.
    if (!a.rows.IsPlain() || !a.columns.IsPlain()) return;
    const float* const first =
        a.data + row * a.rows.outer_stride + slab.term * a.columns.outer_stride;
    if (a.columns.IsContiguous()) {
      for (int64_t r = 0; r < kTileRows; ++r) {
        prefetches_.Add(
            Lines::Over(first + r * a.rows.outer_stride, slab.terms));
      }
    } else if (is_first || row % kLineFloats < kTileRows) {
      const int64_t stride = a.columns.outer_stride;
      const int64_t ahead = is_first ? 0 : kLineFloats;
      for (int64_t t = 0; t < slab.terms; t += kLineFloats) {
        prefetches_.Add({first + ahead + t * stride, stride,
                         std::min(kLineFloats, slab.terms - t)});
      }
    }
  }

  void QueueOutput(const Slab& slab, int64_t row) {
    const float* const activated = matmul_.activation_gradient.output;
    for (int64_t r = row; r < row + kTileRows; ++r) {
      const int64_t first = r * block_.out_stride + slab.column;
      prefetches_.Add(Lines::Over(matmul_.out + first, slab.columns));
      if (activated != nullptr)
        prefetches_.Add(Lines::Over(activated + first, slab.columns));
    }
  }

  // Only the last strips fetch the next slab, or it would leave the cache
  // again.
  void PlanPrefetchesOfB() {
    const Operand& b = matmul_.b;
    const bool by_term = b.columns.IsContiguous();
    const int64_t strips =
        std::min(kStripsThatFetchB,
                 DivCeil(block_.row_end - block_.row_begin, kTileRows));
    next_run_ = Lines::Over(
        b.data + b.rows.Offset(next_.term) + b.columns.Offset(next_.column),
        by_term ? next_.columns : next_.terms);
    run_stride_ = (by_term ? b.rows : b.columns).outer_stride;
    runs_left_ = next_.columns == 0 ? 0 : by_term ? next_.terms : next_.columns;
    runs_per_strip_ = DivCeil(runs_left_, strips);
  }

  void QueueB() {
    for (int64_t i = 0; i < runs_per_strip_ && runs_left_ > 0;
         ++i, --runs_left_) {
      prefetches_.Add(next_run_);
      next_run_.first += run_stride_;
    }
  }

  static constexpr int64_t kStripsThatFetchB = 32;

  const Block& block_;
  const MatMulArgs& matmul_;
  Workspace& workspace_;
  const int64_t first_term_;
  const int64_t last_term_;
  const bool one_chunk_;
  const int64_t chunk_terms_;
  const int root_;  // The level at which all chains are added up.
  const Epilogue epilogue_;

  // These describe the current slab.
  bool finishes_ = false;  // Whether it has the last terms.
  const float* b_ = nullptr;
  int64_t b_column_step_ = 0;
  Slab next_;
  // That one's runs of lines which are still to be fetched.
  Lines next_run_ = {};
  int64_t run_stride_ = 0;
  int64_t runs_left_ = 0;
  int64_t runs_per_strip_ = 0;

  Tiles tiles_ = {};
  PrefetchQueue prefetches_;
  HWY_ALIGN float bias_[kBlockColumns];
  int64_t a_rows_[kLongBlockRows];
  int64_t a_terms_[kChunkTerms];
  Segment segments_[kMaxLanes];
};

}  // namespace

void MultiplyBlockOnTarget(const Block& block, Workspace& workspace) {
  BlockProduct(block, workspace).Run();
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
