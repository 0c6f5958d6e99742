// The CPU's kernels that treat each element or row by itself. Each call covers
// the elements or rows [begin, end) on the calling thread.
#pragma once

#include <cstdint>

#include "common/kernels/extra_kernels.h"

namespace lockstep::cpu {

void Map(int64_t begin, int64_t end, const float* x, Activation activation,
         ActivationGradient activation_gradient, float* y);
void Softmax(int64_t begin, int64_t end, int64_t width, const float* x,
             float* y);
void SoftmaxBackward(int64_t begin, int64_t end, int64_t width, const float* y,
                     const float* dy, ActivationGradient activation_gradient,
                     float* dx);
void Dropout(int64_t begin, int64_t end, const DropoutArgs& args);
void ComputeLoss(int64_t begin, int64_t end, const LossArgs& args);
void Update(int64_t begin, int64_t end, const UpdateArgs& args);
void ApplyUnfusedActivation(int64_t begin, int64_t end,
                            const UnfusedActivationArgs& args);
void Copy(int64_t begin, int64_t end, const CopyArgs& args);
void PackedMatMul(int64_t begin, int64_t end, const PackedMatMulArgs& args);

}  // namespace lockstep::cpu
