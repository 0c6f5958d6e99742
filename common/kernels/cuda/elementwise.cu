#include "common/kernels/cuda/indexing.cuh"
#include "common/kernels/cuda/kernels.h"
#include "common/kernels/cuda/launch.cuh"
#include "common/kernels/cuda/pack.cuh"
#include "common/kernels/scalar_math.h"

namespace lockstep::cuda {
namespace {

__global__ void EmptyKernel() {}

template <int kWidth>
void MapPacks(Queue& queue, int64_t count, const float* x,
              Activation activation, ActivationGradient activation_gradient,
              float* y) {
  ForEach(queue, count / kWidth, [=] __device__(int64_t pack) {
    const int64_t index = pack * kWidth;
    auto values = Pack<kWidth>::Load(x + index);
#pragma unroll
    for (int i = 0; i < kWidth; ++i)
      values[i] = scalar::Activate(activation, values[i]);
    Backpropagate(activation_gradient, index, values).Store(y + index);
  });
}

}  // namespace

cudaError_t FindKernels() {
  cudaFuncAttributes attributes;
  return cudaFuncGetAttributes(&attributes, EmptyKernel);
}

void Map(Queue& queue, int64_t count, const float* x, Activation activation,
         ActivationGradient activation_gradient, float* y) {
  if (count % 4 == 0 && AlignedForFours(x, activation_gradient.output, y)) {
    MapPacks<4>(queue, count, x, activation, activation_gradient, y);
  } else {
    MapPacks<1>(queue, count, x, activation, activation_gradient, y);
  }
}

void Dropout(Queue& queue, const DropoutArgs& args) {
  ForEach(queue, args.rows * args.width,
          [=, columns = Divisor(args.width)] __device__(int64_t index) {
            int64_t row = index;
            const int column = columns.TakeDigit(row);
            const bool kept = scalar::DropoutBits(args.row_keys[row], args.salt,
                                                  column) >= args.threshold;
            args.y[index] =
                Backpropagate(args.activation_gradient, index,
                              kept ? args.x[index] * args.scale : 0.0F);
          });
}

void ComputePointLoss(Queue& queue, const LossArgs& args) {
  ForEach(queue, args.rows, [=] __device__(int64_t row) {
    float slope;
    scalar::PointLoss(args.loss, args.outputs[row], args.labels[row],
                      args.losses[row], slope);
    if (args.gradients)
      args.gradients[row] = Backpropagate(args.activation_gradient, row,
                                          slope * args.ScaleOf(row));
  });
}

void Update(Queue& queue, const UpdateArgs& args) {
  ForEach(queue, args.count, [=] __device__(int64_t i) {
    const int slots = args.rule.slots();
    float weight = args.weights[i];
    float first = slots > 0 ? args.slots[i] : 0;
    float second = slots > 1 ? args.slots[args.count + i] : 0;
    scalar::UpdateWeight(args.rule, args.gradients[i], weight, first, second);
    args.weights[i] = weight;
    if (slots > 0) args.slots[i] = first;
    if (slots > 1) args.slots[args.count + i] = second;
  });
}

}  // namespace lockstep::cuda
