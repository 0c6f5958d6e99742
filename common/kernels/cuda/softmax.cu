// A warp takes each vector. Its threads work out 32 terms at once, and then
// each of them adds up all 32 in order.
#include "common/kernels/cuda/launch.cuh"
#include "common/kernels/cuda/tuned.h"
#include "common/kernels/formulas/scalar.h"

namespace lockstep::cuda {
namespace {

constexpr unsigned kWholeWarp = 0xFFFFFFFF;

// SoftmaxScale::Of, by a whole warp.
__device__ SoftmaxScale ScaleOf(const float* x, int64_t width, int place) {
  // Starting every thread from the first column treats NaN as the fold does.
  // The order can only decide between +0 and -0, which gives the same results.
  float max = x[0];
  for (int64_t j = place; j < width; j += kWarp)
    max = scalar::Larger(max, x[j]);
  for (int distance = kWarp / 2; distance > 0; distance /= 2) {
    max = scalar::Larger(max, __shfl_xor_sync(kWholeWarp, max, distance));
  }
  float sum = 0;
  for (int64_t first = 0; first < width; first += kWarp) {
    const int count = min(int64_t{kWarp}, width - first);
    const float term =
        place < count ? scalar::ExpOfNegative(x[first + place] - max) : 0;
    for (int i = 0; i < count; ++i) sum += __shfl_sync(kWholeWarp, term, i);
  }
  return {max, sum};
}

__device__ float Chain(const float* a, const float* b, int64_t width,
                       int place) {
  float sum = 0;
  for (int64_t first = 0; first < width; first += kWarp) {
    const int count = min(int64_t{kWarp}, width - first);
    const float left = place < count ? a[first + place] : 0;
    const float right = place < count ? b[first + place] : 0;
    for (int i = 0; i < count; ++i) {
      sum = fmaf(__shfl_sync(kWholeWarp, left, i),
                 __shfl_sync(kWholeWarp, right, i), sum);
    }
  }
  return sum;
}

}  // namespace

void RunTuned(Queue& queue, const SoftmaxArgs& args) {
  if (args.width == 0) return;
  ForEach(queue, args.vectors * kWarp, [=] __device__(int64_t thread) {
    const int place = thread % kWarp;
    const int64_t first = thread / kWarp * args.width;
    const SoftmaxScale scale = ScaleOf(args.x + first, args.width, place);
    for (int64_t i = first + place; i < first + args.width; i += kWarp)
      args.y[i] = scale.Probability(args.x[i]);
  });
}

void RunTuned(Queue& queue, const SoftmaxBackwardArgs& args) {
  ForEach(queue, args.vectors * kWarp, [=] __device__(int64_t thread) {
    const int place = thread % kWarp;
    const int64_t first = thread / kWarp * args.width;
    const float mean =
        Chain(args.y + first, args.dy + first, args.width, place);
    for (int64_t i = first + place; i < first + args.width; i += kWarp) {
      args.dx[i] = scalar::Backpropagate(args.activation_gradient, i,
                                         args.y[i] * (args.dy[i] - mean));
    }
  });
}

void RunTuned(Queue& queue, const CrossEntropyArgs& args) {
  ForEach(queue, args.vectors * kWarp, [=] __device__(int64_t thread) {
    const int place = thread % kWarp;
    const int64_t vector = thread / kWarp;
    const int64_t first = vector * args.width;
    const float* const x = args.logits + first;
    const int64_t label = EntryOf(args.labels[vector], args.width);
    const SoftmaxScale scale = ScaleOf(x, args.width, place);
    if (args.dy == nullptr) {
      if (place == 0) args.out[vector] = scale.CrossEntropy(x[label]);
      return;
    }
    for (int64_t j = place; j < args.width; j += kWarp) {
      const float slope = scale.Probability(x[j]) - (j == label ? 1.0F : 0.0F);
      args.out[first + j] = scalar::Backpropagate(
          args.activation_gradient, first + j, slope * args.dy[vector]);
    }
  });
}

}  // namespace lockstep::cuda
