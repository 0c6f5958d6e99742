// A warp takes each row. Its threads work out 32 terms at once, and then each
// of them adds up all 32 in order.
#include "common/kernels/cuda/kernels.h"
#include "common/kernels/cuda/launch.cuh"
#include "common/kernels/cuda/pack.cuh"
#include "common/kernels/scalar_math.h"

namespace lockstep::cuda {
namespace {

constexpr unsigned kWholeWarp = 0xFFFFFFFF;

struct Normalizer {
  float max;
  float sum;

  __device__ float Probability(float x) const {
    return scalar::Exp(x - max) / sum;
  }
};

__device__ Normalizer Normalize(const float* x, int64_t width, int place) {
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
    const float term = place < count ? scalar::Exp(x[first + place] - max) : 0;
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

void Softmax(Queue& queue, int64_t rows, int64_t width, const float* x,
             float* y) {
  if (width == 0) return;
  ForEach(queue, rows * kWarp, [=] __device__(int64_t thread) {
    const int place = thread % kWarp;
    const int64_t first = thread / kWarp * width;
    const Normalizer normalizer = Normalize(x + first, width, place);
    for (int64_t i = first + place; i < first + width; i += kWarp) {
      y[i] = normalizer.Probability(x[i]);
    }
  });
}

void SoftmaxBackward(Queue& queue, int64_t rows, int64_t width, const float* y,
                     const float* dy, ActivationGradient activation_gradient,
                     float* dx) {
  ForEach(queue, rows * kWarp, [=] __device__(int64_t thread) {
    const int place = thread % kWarp;
    const int64_t first = thread / kWarp * width;
    const float mean = Chain(y + first, dy + first, width, place);
    for (int64_t i = first + place; i < first + width; i += kWarp) {
      dx[i] = Backpropagate(activation_gradient, i, y[i] * (dy[i] - mean));
    }
  });
}

void ComputeCrossEntropy(Queue& queue, const LossArgs& args) {
  ForEach(queue, args.rows * kWarp, [=] __device__(int64_t thread) {
    const int place = thread % kWarp;
    const int64_t row = thread / kWarp;
    const int64_t first = row * args.width;
    const float* const x = args.outputs + first;
    const int label = static_cast<int>(args.labels[row]);
    const Normalizer normalizer = Normalize(x, args.width, place);
    if (place == 0)
      args.losses[row] =
          scalar::Log(normalizer.sum) - (x[label] - normalizer.max);
    if (args.gradients == nullptr) return;
    for (int64_t j = place; j < args.width; j += kWarp) {
      const float slope =
          normalizer.Probability(x[j]) - (j == label ? 1.0F : 0.0F);
      args.gradients[first + j] = Backpropagate(
          args.activation_gradient, first + j, slope * args.ScaleOf(row));
    }
  });
}

}  // namespace lockstep::cuda
