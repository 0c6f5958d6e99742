#include "common/kernels/cuda/matmul/matmul_tile.cuh"
#include "common/kernels/cuda/tuned.h"

namespace lockstep::cuda {
namespace {

struct OneChain {
  static constexpr bool kMany = false;
  int64_t terms;

  __device__ int count() const { return 1; }
  __device__ int64_t Start(int chain) const { return chain * terms; }
};

}  // namespace

void MatMul(Queue& queue, const MatMulArgs& args, int64_t row_stride) {
  if (args.m == 0 || args.n == 0) return;
  const int tile = PlanTiles(queue, args.m, args.n, args.k, 1).tile;
  const Operand columns = args.b.Transposed();
  const bool across = args.b.columns.IsContiguous();
  const TileMatMulArgs<OneChain> matmul = {
      .a = {args.a, args.m, RowsComeInFours(args.a, args.k)},
      .b = {columns, args.n,
            across ? RowsComeInFours(args.b, args.n)
                   : RowsComeInFours(columns, args.k)},
      .chains = {args.k},
      .out = {args.out, args.m, args.n, row_stride, args.bias, args.activation,
              args.activation_gradient}};
  if (across) {
    LaunchTiles<Order::kAlongTerms, Order::kAcrossLines>(queue, tile, 1,
                                                         matmul);
  } else {
    LaunchTiles<Order::kAlongTerms, Order::kAlongTerms>(queue, tile, 1, matmul);
  }
}

void RunTuned(Queue& queue, const MatMulArgs& args) {
  MatMul(queue, args, args.n);
}

}  // namespace lockstep::cuda
