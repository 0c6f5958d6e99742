#include "common/kernels/cpu/elementwise.h"

#include <algorithm>

#include "common/kernels/scalar_math.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "common/kernels/cpu/elementwise.cc"
#include "hwy/foreach_target.h"
// Must follow foreach_target.h.
#include "common/kernels/cpu/vector_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lockstep::cpu::HWY_NAMESPACE {
namespace {

// What a row's softmax subtracts, and what it divides by.
struct SoftmaxScale {
  float max;
  float sum;
};

SoftmaxScale ScaleOf(const float* x, int64_t width) {
  SoftmaxScale scale = {x[0], 0};
  for (int64_t j = 1; j < width; ++j)
    scale.max = scalar::Larger(scale.max, x[j]);
  ForEachVector(0, width, [&](int64_t j, auto access) HWY_ATTR {
    float terms[kWidth];
    Whole{}.Store(Exp(access.Load(x + j) - Splat(scale.max)), terms);
    for (int64_t i = 0; i < std::min(kWidth, width - j); ++i)
      scale.sum += terms[i];
  });
  return scale;
}

HWY_INLINE Real Probability(Real x, SoftmaxScale scale) {
  return Exp(x - Splat(scale.max)) / Splat(scale.sum);
}

void CrossEntropy(int64_t row, const LossArgs& args) {
  const int64_t first = row * args.width;
  const float* x = args.outputs + first;
  const auto label = static_cast<uint32_t>(args.labels[row]);
  const SoftmaxScale scale = ScaleOf(x, args.width);
  args.losses[row] = scalar::Log(scale.sum) - (x[label] - scale.max);
  if (args.gradients == nullptr) return;
  const Real row_scale = Splat(args.ScaleOf(row));
  ForEachVector(0, args.width, [&](int64_t j, auto access) HWY_ATTR {
    const Mask is_label =
        hn::RebindMask(kReals, hn::Iota(kBits, j) == SplatBits(label));
    const Real slope = Probability(access.Load(x + j), scale) -
                       Select(is_label, Splat(1), Splat(0));
    access.Store(Backpropagate(args.activation_gradient, first + j, access,
                               slope * row_scale),
                 args.gradients + first + j);
  });
}

template <UpdateRule::Kind kKind>
void UpdateWith(int64_t begin, int64_t end, UpdateArgs args) {
  args.rule.kind =
      kKind;  // A constant, which takes the branches out of the loop.
  const int slots = args.rule.slots();
  ForEachVector(begin, end, [&](int64_t i, auto access) HWY_ATTR {
    Real weight = access.Load(args.weights + i);
    Real first = slots > 0 ? access.Load(args.slots + i) : Splat(0);
    Real second =
        slots > 1 ? access.Load(args.slots + args.count + i) : Splat(0);
    UpdateWeight(args.rule, access.Load(args.gradients + i), weight, first,
                 second);
    access.Store(weight, args.weights + i);
    if (slots > 0) access.Store(first, args.slots + i);
    if (slots > 1) access.Store(second, args.slots + args.count + i);
  });
}

}  // namespace

void MapOnTarget(int64_t begin, int64_t end, const float* x,
                 Activation activation, ActivationGradient activation_gradient,
                 float* y) {
  ForEachVector(begin, end, [&](int64_t i, auto access) HWY_ATTR {
    access.Store(Backpropagate(activation_gradient, i, access,
                               Activate(activation, access.Load(x + i))),
                 y + i);
  });
}

void SoftmaxOnTarget(int64_t begin, int64_t end, int64_t width, const float* x,
                     float* y) {
  for (int64_t first = begin * width; first < end * width; first += width) {
    const SoftmaxScale scale = ScaleOf(x + first, width);
    ForEachVector(first, first + width, [&](int64_t i, auto access) HWY_ATTR {
      access.Store(Probability(access.Load(x + i), scale), y + i);
    });
  }
}

void SoftmaxBackwardOnTarget(int64_t begin, int64_t end, int64_t width,
                             const float* y, const float* dy,
                             ActivationGradient activation_gradient,
                             float* dx) {
  for (int64_t first = begin * width; first < end * width; first += width) {
    float mean = 0;
    for (int64_t i = first; i < first + width; ++i)
      mean = scalar::Fma(y[i], dy[i], mean);
    ForEachVector(first, first + width, [&](int64_t i, auto access) HWY_ATTR {
      const Real slope =
          access.Load(y + i) * (access.Load(dy + i) - Splat(mean));
      access.Store(Backpropagate(activation_gradient, i, access, slope),
                   dx + i);
    });
  }
}

void DropoutOnTarget(int64_t begin, int64_t end, DropoutArgs args) {
  for (int64_t row = begin; row < end; ++row) {
    const uint64_t key = args.row_keys[row];
    ForEachVector(0, args.width, [&](int64_t j, auto access) HWY_ATTR {
      const int64_t i = row * args.width + j;
      const Mask dropped = hn::RebindMask(
          kReals, DropoutBits(key, args.salt, hn::Iota(kBits, j)) <
                      SplatBits(args.threshold));
      const Real kept = Select(dropped, Splat(0),
                               access.Load(args.x + i) * Splat(args.scale));
      access.Store(Backpropagate(args.activation_gradient, i, access, kept),
                   args.y + i);
    });
  }
}

void ComputeLossOnTarget(int64_t begin, int64_t end, LossArgs args) {
  if (args.loss.kind == Loss::kCrossEntropy) {
    for (int64_t row = begin; row < end; ++row) CrossEntropy(row, args);
    return;
  }
  ForEachVector(begin, end, [&](int64_t i, auto access) HWY_ATTR {
    Real value;
    Real slope;
    PointLoss(args.loss, access.Load(args.outputs + i),
              access.Load(args.labels + i), value, slope);
    access.Store(value, args.losses + i);
    if (args.gradients == nullptr) return;
    Real scale = Splat(args.scale);
    if (args.weights != nullptr) scale = scale * access.Load(args.weights + i);
    access.Store(
        Backpropagate(args.activation_gradient, i, access, slope * scale),
        args.gradients + i);
  });
}

void UpdateOnTarget(int64_t begin, int64_t end, const UpdateArgs& args) {
  switch (args.rule.kind) {
    case UpdateRule::kSgd:
      return UpdateWith<UpdateRule::kSgd>(begin, end, args);
    case UpdateRule::kMomentum:
      return UpdateWith<UpdateRule::kMomentum>(begin, end, args);
    case UpdateRule::kNesterov:
      return UpdateWith<UpdateRule::kNesterov>(begin, end, args);
    case UpdateRule::kAdam:
      return UpdateWith<UpdateRule::kAdam>(begin, end, args);
    case UpdateRule::kAdadelta:
      return UpdateWith<UpdateRule::kAdadelta>(begin, end, args);
    case UpdateRule::kRmsprop:
      return UpdateWith<UpdateRule::kRmsprop>(begin, end, args);
  }
}

void ApplyUnfusedActivationOnTarget(int64_t begin, int64_t end,
                                    UnfusedActivationArgs args) {
  ForEachVector(begin, end, [&](int64_t i, auto access) HWY_ATTR {
    Real value;
    Real slope;
    ActivateWithDerivative(args.activation, access.Load(args.x + i), value,
                           slope);
    if (args.dy != nullptr) {
      value = Backpropagate(args.activation_gradient, i, access,
                            access.Load(args.dy + i) * slope);
    }
    access.Store(value, args.out + i);
  });
}

void CopyOnTarget(int64_t begin, int64_t end, CopyArgs args) {
  for (int64_t row = begin; row < end; ++row) {
    const float* const from = args.from + args.from_rows.Offset(row);
    const int64_t first = row * args.width;
    ForEachVector(0, args.width, [&](int64_t j, auto access) HWY_ATTR {
      Real value = access.Load(from + j);
      if (args.add != nullptr)
        value = value + access.Load(args.add + first + j);
      access.Store(
          Backpropagate(args.activation_gradient, first + j, access, value),
          args.out + row * args.out_stride + j);
    });
  }
}

void PackedMatMulOnTarget(int64_t begin, int64_t end,
                          const PackedMatMulArgs& args) {
  for (int64_t row = begin; row < end; ++row) {
    ForEachVector(0, args.n, [&](int64_t j, auto access) HWY_ATTR {
      const float* x = args.x + row * args.packed_width;
      const float* kernel = args.kernel + j;
      Real sum = Splat(0);
      for (const PackedSegment& segment : args.segments) {
        for (int64_t i = 0; i < segment.plain; ++i, kernel += args.n)
          sum = Fma(Splat(*x++), access.Load(kernel), sum);
        if (segment.one_hot == 0) continue;
        if (const auto index = static_cast<int64_t>(*x++); index >= 0)
          sum = sum + access.Load(kernel + index * args.n);
        kernel += segment.one_hot * args.n;
      }
      sum = sum + (args.bias ? access.Load(args.bias + j) : Splat(0));
      access.Store(Activate(args.activation, sum), args.out + row * args.n + j);
    });
  }
}

}  // namespace lockstep::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lockstep::cpu {

HWY_EXPORT(MapOnTarget);
HWY_EXPORT(SoftmaxOnTarget);
HWY_EXPORT(SoftmaxBackwardOnTarget);
HWY_EXPORT(DropoutOnTarget);
HWY_EXPORT(ComputeLossOnTarget);
HWY_EXPORT(UpdateOnTarget);
HWY_EXPORT(ApplyUnfusedActivationOnTarget);
HWY_EXPORT(CopyOnTarget);
HWY_EXPORT(PackedMatMulOnTarget);

void Map(int64_t begin, int64_t end, const float* x, Activation activation,
         ActivationGradient activation_gradient, float* y) {
  HWY_DYNAMIC_DISPATCH(MapOnTarget)(begin, end, x, activation,
                                    activation_gradient, y);
}

void Softmax(int64_t begin, int64_t end, int64_t width, const float* x,
             float* y) {
  HWY_DYNAMIC_DISPATCH(SoftmaxOnTarget)(begin, end, width, x, y);
}

void SoftmaxBackward(int64_t begin, int64_t end, int64_t width, const float* y,
                     const float* dy, ActivationGradient activation_gradient,
                     float* dx) {
  HWY_DYNAMIC_DISPATCH(SoftmaxBackwardOnTarget)(begin, end, width, y, dy,
                                                activation_gradient, dx);
}

void Dropout(int64_t begin, int64_t end, const DropoutArgs& args) {
  HWY_DYNAMIC_DISPATCH(DropoutOnTarget)(begin, end, args);
}

void ComputeLoss(int64_t begin, int64_t end, const LossArgs& args) {
  HWY_DYNAMIC_DISPATCH(ComputeLossOnTarget)(begin, end, args);
}

void Update(int64_t begin, int64_t end, const UpdateArgs& args) {
  HWY_DYNAMIC_DISPATCH(UpdateOnTarget)(begin, end, args);
}

void ApplyUnfusedActivation(int64_t begin, int64_t end,
                            const UnfusedActivationArgs& args) {
  HWY_DYNAMIC_DISPATCH(ApplyUnfusedActivationOnTarget)(begin, end, args);
}

void Copy(int64_t begin, int64_t end, const CopyArgs& args) {
  HWY_DYNAMIC_DISPATCH(CopyOnTarget)(begin, end, args);
}

void PackedMatMul(int64_t begin, int64_t end, const PackedMatMulArgs& args) {
  HWY_DYNAMIC_DISPATCH(PackedMatMulOnTarget)(begin, end, args);
}

}  // namespace lockstep::cpu
#endif
