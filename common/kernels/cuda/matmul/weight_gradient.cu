#include "common/kernels/cuda/matmul/matmul_tile.cuh"
#include "common/kernels/cuda/portable.cuh"
#include "common/kernels/cuda/tuned.h"

namespace lockstep::cuda {
namespace {

// Block y of the grid takes the y-th subtree of `lanes_per_block` lanes.
struct LaneChains {
  static constexpr bool kMany = true;
  SummedLanes lanes;
  int64_t terms_per_row;
  int lanes_per_block;

  __device__ int count() const { return lanes_per_block; }
  __device__ int64_t Start(int chain) const {
    return lanes.Start(lanes.subtree.first + blockIdx.y * lanes_per_block +
                       chain) *
           terms_per_row;
  }
};

// The balanced tree over kCount values that lie `stride` apart.
template <int kCount>
__device__ float TreeSum(const float* values, int64_t stride) {
  if constexpr (kCount == 1) {
    return *values;
  } else {
    return TreeSum<kCount / 2>(values, stride) +
           TreeSum<kCount / 2>(values + kCount / 2 * stride, stride);
  }
}

// Replaces each kCount neighbours among `parts` partial sums by their tree. The
// sums start `stride` apart, and each result goes where its first part would
// be in `to`, which may be `from`.
template <int kCount>
void AddParts(Queue& queue, int64_t size, int parts, int64_t stride,
              const float* from, float* to) {
  ForEach(queue, size * (parts / kCount),
          [=, elements = Divisor(size)] __device__(int64_t index) {
            const int element = elements.TakeDigit(index);
            const int64_t first = index * kCount * stride + element;
            to[first] = TreeSum<kCount>(from + first, stride);
          });
}

// Each part has had +0 added, so none is -0 and neither is their sum.
void AddAllParts(Queue& queue, int64_t size, int parts, float* out) {
  constexpr int kMostAtOnce = 16;
  float* const sums = queue.scratch;
  int64_t stride = size;
  for (; parts > kMostAtOnce; parts /= kMostAtOnce, stride *= kMostAtOnce) {
    AddParts<kMostAtOnce>(queue, size, parts, stride, sums, sums);
  }
  if (parts == 16) AddParts<16>(queue, size, parts, stride, sums, out);
  if (parts == 8) AddParts<8>(queue, size, parts, stride, sums, out);
  if (parts == 4) AddParts<4>(queue, size, parts, stride, sums, out);
  if (parts == 2) AddParts<2>(queue, size, parts, stride, sums, out);
}

}  // namespace

void RunTuned(Queue& queue, const WeightGradientArgs& args) {
  const auto& [layout, subtree, carry, tokens] = args.lanes;
  // A tile's chains can only start from +0.
  if (carry) return RunPortable(queue, args);
  const int64_t rows = args.m + args.with_bias;
  if (rows == 0 || args.n == 0) return;
  const int64_t terms_per_lane =
      (tokens.starts == nullptr
           ? DivideRoundingUp(layout.batch_rows, layout.lanes)
           : DivideRoundingUp(tokens.count, layout.held.count)) *
      args.terms_per_row;
  const TilePlan plan =
      PlanTiles(queue, rows, args.n, terms_per_lane, subtree.count);
  const int parts = subtree.count / plan.lanes_per_block;

  // A lane may start at any term, so only runs across lines can be aligned.
  const bool a_in_fours = RowsComeInFours(args.a.Transposed(), args.m);
  const Operand b = Operand::RowMajor(args.b, args.n);
  const TileMatMulArgs<LaneChains> matmul = {
      .a = {args.a, args.m, a_in_fours},
      .b = {b.Transposed(), args.n, RowsComeInFours(b, args.n)},
      .chains = {args.lanes, args.terms_per_row, plan.lanes_per_block},
      .out = {parts > 1 ? queue.scratch : args.out, rows, args.n, args.n}};
  if (a_in_fours || args.a.columns.IsPlain()) {
    LaunchTiles<Order::kAcrossLines, Order::kAcrossLines>(queue, plan.tile,
                                                          parts, matmul);
  } else {
    // This order works out each pixel's place once, not once for each line.
    LaunchTiles<Order::kAlongTerms, Order::kAcrossLines>(queue, plan.tile,
                                                         parts, matmul);
  }
  if (parts > 1) AddAllParts(queue, rows * args.n, parts, args.out);
}

}  // namespace lockstep::cuda
