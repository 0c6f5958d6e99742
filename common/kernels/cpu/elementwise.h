// Kernels that treat each element or row by itself. Each call covers the
// elements or rows [begin, end) on the calling thread.
#pragma once

#include <cstdint>

#include "common/kernels/extra_kernels.h"

namespace lockstep::cpu {

void Map(int64_t begin, int64_t end, const float* x, Activation activation,
         ActivationGradient gate, float* y);
void Softmax(int64_t begin, int64_t end, int64_t width, const float* x,
             float* y);
void SoftmaxBackward(int64_t begin, int64_t end, int64_t width, const float* y,
                     const float* dy, ActivationGradient gate, float* dx);
void Dropout(int64_t begin, int64_t end, const DropoutArgs& args);
void ComputeLoss(int64_t begin, int64_t end, const LossArgs& args);
void Update(int64_t begin, int64_t end, const UpdateArgs& args);
void ApplyCurve(int64_t begin, int64_t end, const CurveArgs& args);
void Copy(int64_t begin, int64_t end, const CopyArgs& args);
void PackedMatMul(int64_t begin, int64_t end, const PackedMatMulArgs& args);

}  // namespace lockstep::cpu
