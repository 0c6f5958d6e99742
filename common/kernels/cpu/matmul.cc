#include "common/kernels/cpu/matmul.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <utility>

#include "common/kernels/cpu/tuned.h"
#include "glog/logging.h"
#include "hwy/base.h"

namespace lockstep::cpu {
namespace {

using hwy::DivCeil;

// The blocks that cover a [rows, columns] result.
class Grid {
 public:
  Grid(int64_t rows, int64_t columns, int64_t terms)
      : rows_(rows),
        columns_(columns),
        strips_(DivCeil(rows, kTileRows)),
        down_(terms > kChunkTerms ? DivCeil(rows, kLongBlockRows) : 1),
        block_columns_(std::max(columns, kBlockColumns)) {}

  int64_t size() const { return down_ * across(); }

  // Cuts it so that `threads` threads get about equal shares, even if one of
  // them is slower.
  void ShareAmong(int threads) {
    if (threads == 1) return;
    const int64_t enough = 8 * threads;
    block_columns_ =
        kBlockColumns *
        std::max<int64_t>(
            DivCeil(columns_, kBlockColumns) * down_ / (2 * enough), 1);
    // Every block packs its own part of b, which only pays over enough rows.
    constexpr int64_t kWorthwhileRows = 48;
    constexpr int64_t kNarrowestBlock = 32;
    while (block_columns_ > kNarrowestBlock &&
           DivCeil(rows_, kWorthwhileRows) * across() < threads) {
      block_columns_ /= 2;
    }
    if (size() >= enough) return;
    const int64_t step = threads / std::gcd<int64_t>(threads, across());
    down_ = std::min(strips_, DivCeil(down_, step) * step);
  }

  Block At(int64_t index, Block block) const {
    const int64_t i = index / across();
    block.row_begin = strips_ * i / down_ * kTileRows;
    block.row_end = std::min(rows_, strips_ * (i + 1) / down_ * kTileRows);
    block.column_begin = index % across() * block_columns_;
    block.column_end = std::min(columns_, block.column_begin + block_columns_);
    return block;
  }

 private:
  int64_t across() const { return DivCeil(columns_, block_columns_); }

  const int64_t rows_;
  const int64_t columns_;
  const int64_t strips_;
  int64_t down_;
  int64_t block_columns_;
};

// A narrow or shallow MatMul costs more than its operations suggest.
int64_t Cost(int64_t m, int64_t n, int64_t k) {
  return 2 * m * std::max<int64_t>(n, 16) * (k + 8);
}

// Whether a product's operands outgrow the second-level caches of its threads.
bool NeedsPrefetches(int64_t m, int64_t n, int64_t k, int threads) {
  return k >= 32 && m * k + k * n + m * n > threads * (int64_t{192} << 10);
}

// A vector spans columns, so one column would leave most of it idle.
bool GainsFromTransposing(int64_t m, int64_t n) { return n == 1 && m >= 8; }

// The product of the transposes, in the other order. With one column, it has
// the same output.
MatMulArgs Transposed(MatMulArgs args) {
  std::swap(args.m, args.n);
  args.a = std::exchange(args.b, args.a.Transposed()).Transposed();
  return args;
}

// Each lane's first term, and then the end of the last lane's terms.
std::array<int64_t, kMaxLanes + 1> LaneBounds(const WeightGradientArgs& args) {
  std::array<int64_t, kMaxLanes + 1> bounds;
  for (int i = 0; i <= args.lanes.subtree.count; ++i) {
    bounds[i] =
        args.lanes.Start(args.lanes.subtree.first + i) * args.terms_per_row;
  }
  return bounds;
}

}  // namespace

void MatMulScheduler::MatMul(const MatMulArgs& args) {
  CHECK(args.activation.kind == Activation::kLinear ||
        args.activation_gradient.activation.kind == Activation::kLinear);
  if (args.m == 0 || args.n == 0) return;
  const bool transposes = GainsFromTransposing(args.m, args.n);
  const MatMulArgs matmul = transposes ? Transposed(args) : args;
  const int threads = pool_.ThreadsFor(Cost(args.m, args.n, args.k));
  Grid grid(matmul.m, matmul.n, matmul.k);
  grid.ShareAmong(threads);
  const int64_t bounds[] = {0, args.k};
  const Block whole = {
      .matmul = &matmul,
      .out_stride = matmul.n,
      .bias_stride = transposes ? 0 : 1,
      .prefetches = NeedsPrefetches(args.m, args.n, args.k, threads),
      .bounds = bounds};
  pool_.Run(grid.size(), [&](int64_t task, int thread) {
    MultiplyBlock(grid.At(task, whole), workspaces_[thread]);
  });
}

void MatMulScheduler::BatchMatMul(const BatchMatMulArgs& args) {
  const MatMulArgs& first = args.first;
  if (args.batches < pool_.threads()) {
    for (int64_t i = 0; i < args.batches; ++i) MatMul(args.Product(i));
    return;
  }
  const Grid grid(first.m, first.n, first.k);
  const int64_t bounds[] = {0, first.k};
  pool_.Split(args.batches, Cost(first.m, first.n, first.k),
              [&](int64_t begin, int64_t end, int thread) {
                for (int64_t batch = begin; batch < end; ++batch) {
                  const MatMulArgs product = args.Product(batch);
                  const Block whole = {.matmul = &product,
                                       .out_stride = first.n,
                                       .bounds = bounds};
                  for (int64_t i = 0; i < grid.size(); ++i)
                    MultiplyBlock(grid.At(i, whole), workspaces_[thread]);
                }
              });
}

void MatMulScheduler::MatMulInTask(const MatMulArgs& args, int64_t out_stride,
                                   int thread, bool same_b) {
  const Grid grid(args.m, args.n, args.k);
  const int64_t bounds[] = {0, args.k};
  const Block whole = {
      .matmul = &args, .out_stride = out_stride, .bounds = bounds};
  hwy::AlignedVector<float>& kept = kept_[thread];
  kept.resize(std::max<size_t>(kept.size(),
                               args.k * hwy::RoundUpTo(args.n, kBlockColumns)));
  for (int64_t i = 0; i < grid.size(); ++i) {
    Block block = grid.At(i, whole);
    block.kept = kept.data();
    block.is_packed = same_b || block.row_begin > 0;
    MultiplyBlock(block, workspaces_[thread]);
  }
}

void MatMulScheduler::WeightGradient(const WeightGradientArgs& args) {
  const MatMulArgs matmul = {.m = args.m,
                             .n = args.n,
                             .a = args.a,
                             .b = Operand::RowMajor(args.b, args.n),
                             .out = args.out};
  if (!GainsFromTransposing(args.m, args.n))
    return SumOverLanes(args, matmul, args.with_bias);
  SumOverLanes(args, Transposed(matmul), /*with_ones=*/false);
  if (args.with_bias) {
    SumOverLanes(args,
                 {.n = 1, .a = args.a, .b = matmul.b, .out = args.out + args.m},
                 /*with_ones=*/true);
  }
}

void MatMulScheduler::SumOverLanes(const WeightGradientArgs& args,
                                   const MatMulArgs& product, bool with_ones) {
  const int lanes = args.lanes.subtree.count;
  const auto bounds = LaneBounds(args);
  const int64_t terms = bounds[lanes] - bounds[0];
  const int64_t rows = product.m + with_ones;
  const int64_t size = rows * product.n;
  const int threads = pool_.ThreadsFor(Cost(rows, product.n, terms));

  // A small result is shared out by lanes, so that no term is read twice. An
  // odd number of threads needs more parts to come out even.
  Grid grid(rows, product.n, terms);
  int parts = 1;
  while (size <= kLongBlockRows * kBlockColumns && parts < lanes &&
         grid.size() * parts % threads != 0 &&
         grid.size() * parts < 4 * threads) {
    parts *= 2;
  }
  grid.ShareAmong(DivCeil(threads, parts));
  subtree_sums_.resize(
      std::max<size_t>(subtree_sums_.size(), (parts - 1) * size));
  const auto sums_of = [&](int64_t part) {
    return part == 0 ? product.out : subtree_sums_.data() + (part - 1) * size;
  };

  pool_.Run(grid.size() * parts, [&](int64_t task, int thread) {
    const int64_t part = task / grid.size();
    MatMulArgs matmul = product;
    matmul.out = sums_of(part);
    const Block whole = {
        .matmul = &matmul,
        .out_stride = product.n,
        .prefetches = NeedsPrefetches(rows, product.n, terms, threads),
        .bounds = bounds.data() + part * (lanes / parts),
        .chains = lanes / parts,
        .carry = args.lanes.carry};
    MultiplyBlock(grid.At(task % grid.size(), whole), workspaces_[thread]);
  });

  for (int distance = 1; distance < parts; distance *= 2) {
    for (int part = 0; part < parts; part += 2 * distance) {
      float* const left = sums_of(part);
      const float* const right = sums_of(part + distance);
      for (int64_t i = 0; i < size; ++i) left[i] += right[i];
    }
  }
}

void MatMulScheduler::GroupedMatMul(const GroupedMatMulArgs& args) {
  const MatMulArgs& first = args.first;
  if (args.tasks() == 0) return;
  // Blocks as short as those of a long product keep the rows of `a` in the
  // cache from one group to the next.
  Grid grid(first.m, first.n, std::max(first.k, kChunkTerms + 1));
  grid.ShareAmong(
      pool_.ThreadsFor(args.groups * Cost(first.m, first.n, first.k)));
  const int64_t bounds[] = {0, first.k};
  pool_.Run(grid.size(), [&](int64_t task, int thread) {
    for (int64_t group = 0; group < args.groups; ++group) {
      MatMulArgs product = first;
      product.a.data += group * args.a_step;
      product.b.data += group * args.b_step;
      product.out += group * first.n;
      if (product.bias != nullptr) product.bias += group * first.n;
      if (product.activation_gradient.output != nullptr)
        product.activation_gradient.output += group * first.n;
      const Block whole = {
          .matmul = &product, .out_stride = args.columns(), .bounds = bounds};
      MultiplyBlock(grid.At(task, whole), workspaces_[thread]);
    }
  });
}

void MatMulScheduler::GroupedWeightGradient(
    const GroupedWeightGradientArgs& args) {
  const WeightGradientArgs& first = args.first;
  if (args.tasks() == 0) return;
  const int lanes = first.lanes.subtree.count;
  const auto bounds = LaneBounds(first);
  const int64_t terms = bounds[lanes] - bounds[0];
  const int64_t rows = first.m + first.with_bias;
  Grid grid(rows, first.n, terms);
  const int threads =
      pool_.ThreadsFor(args.groups * Cost(rows, first.n, terms));
  grid.ShareAmong(static_cast<int>(DivCeil<int64_t>(threads, args.groups)));
  pool_.Run(args.groups * grid.size(), [&](int64_t task, int thread) {
    const int64_t group = task / grid.size();
    MatMulArgs product = {
        .m = first.m,
        .n = first.n,
        .a = first.a,
        .b = Operand::RowMajor(first.b + group * first.n, args.columns()),
        .out = first.out + group * first.n};
    product.a.data += group * args.a_step;
    const Block whole = {.matmul = &product,
                         .out_stride = args.columns(),
                         .bounds = bounds.data(),
                         .chains = lanes,
                         .carry = first.lanes.carry};
    MultiplyBlock(grid.At(task % grid.size(), whole), workspaces_[thread]);
  });
}

void RunTuned(Threads& threads, const MatMulArgs& args) {
  threads.matmuls.MatMul(args);
}

void RunTuned(Threads& threads, const BatchMatMulArgs& args) {
  threads.matmuls.BatchMatMul(args);
}

void RunTuned(Threads& threads, const WeightGradientArgs& args) {
  threads.matmuls.WeightGradient(args);
}

}  // namespace lockstep::cpu
