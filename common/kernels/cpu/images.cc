// The tuned padding and pooling.
#include <algorithm>

#include "common/kernels/cpu/tuned.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "common/kernels/cpu/images.cc"
#include "hwy/foreach_target.h"
// Must follow foreach_target.h.
#include "common/kernels/cpu/vector_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lockstep::cpu::HWY_NAMESPACE {
namespace {

// A window cut to its image. All but `count` are in floats.
struct Window {
  int64_t first;
  int64_t row_stride;
  int64_t pixel_stride;
  int64_t height;
  int64_t width;
  float count;

  template <typename Visit>
  HWY_INLINE void ForEachPixel(const Visit& visit) const {
    for (int64_t row = first; row < first + height; row += row_stride) {
      for (int64_t pixel = row; pixel < row + width; pixel += pixel_stride)
        visit(pixel);
    }
  }
};

// Calls `visit(window, index of its output pixel)` for one image.
template <typename Visit>
HWY_INLINE void ForEachWindow(const Pooling& pooling, int64_t image,
                              const Visit& visit) {
  const WindowGeometry g = pooling.geometry;
  const int64_t channels = pooling.channels;
  const int64_t row_stride = g.input.width * channels;
  int64_t out = image * g.output.area() * channels;
  for (int y = 0; y < g.output.height; ++y) {
    const int y0 = y * g.stride.height - g.padding.height;
    const int top = std::max(y0, 0);
    const int64_t rows = std::min(y0 + g.window.height, g.input.height) - top;
    for (int x = 0; x < g.output.width; ++x, out += channels) {
      const int x0 = x * g.stride.width - g.padding.width;
      const int left = std::max(x0, 0);
      const int64_t columns =
          std::min(x0 + g.window.width, g.input.width) - left;
      visit(Window{.first = (image * g.input.height + top) * row_stride +
                            left * channels,
                   .row_stride = row_stride,
                   .pixel_stride = channels,
                   .height = rows * row_stride,
                   .width = columns * channels,
                   .count = static_cast<float>(rows * columns)},
            out);
    }
  }
}

}  // namespace

void PoolOnTarget(int64_t begin, int64_t end, PoolArgs args) {
  const Pooling& pooling = args.pooling;
  const float* const x = args.x;
  float* const y = args.y;
  for (int64_t image = begin; image < end; ++image) {
    ForEachWindow(
        pooling, image, [&](const Window& window, int64_t out) HWY_ATTR {
          // The usual window, without the loops that would cost most of its
          // time.
          if (pooling.kind == Pooling::kMax &&
              window.height == 2 * window.row_stride &&
              window.width == 2 * window.pixel_stride) {
            const float* const top = x + window.first;
            const float* const bottom = top + window.row_stride;
            const int64_t right = window.pixel_stride;
            ForEachVector(0, right, [&](int64_t c, auto access) HWY_ATTR {
              Real result =
                  Larger(access.Load(top + c), access.Load(top + right + c));
              result = Larger(result, access.Load(bottom + c));
              access.Store(Larger(result, access.Load(bottom + right + c)),
                           y + out + c);
            });
            return;
          }
          ForEachVector(
              0, pooling.channels, [&](int64_t c, auto access) HWY_ATTR {
                Real result;
                if (pooling.kind == Pooling::kMax) {
                  result = access.Load(x + window.first + c);
                  window.ForEachPixel([&](int64_t pixel) HWY_ATTR {
                    result = Larger(result, access.Load(x + pixel + c));
                  });
                } else {
                  result = Splat(0);
                  window.ForEachPixel([&](int64_t pixel) HWY_ATTR {
                    result = result + access.Load(x + pixel + c);
                  });
                  result = result / Splat(window.count);
                }
                access.Store(result, y + out + c);
              });
        });
  }
}

// Whether it takes the maxima of 2 x 2 windows that lie side by side.
bool IsUsualMaxPool(const Pooling& pooling) {
  const WindowGeometry& g = pooling.geometry;
  return pooling.kind == Pooling::kMax && g.window == Extent{2, 2} &&
         g.stride == g.window && g.padding == Extent{0, 0} &&
         g.input == Extent{2 * g.output.height, 2 * g.output.width};
}

// Each pixel is then in one window, so one pass writes its whole gradient.
template <Activation::Kind kKind>
void UsualMaxPoolBackward(int64_t begin, int64_t end, PoolBackwardArgs args) {
  const Extent output = args.pooling.geometry.output;
  const int64_t channels = args.pooling.channels;
  const int64_t line = 2 * output.width * channels;
  const int64_t offsets[] = {0, channels, line, line + channels};
  args.activation_gradient.activation.kind = kKind;
  int64_t out = begin * output.area() * channels;
  for (int64_t y = begin * output.height; y < end * output.height; ++y) {
    for (int64_t in = 2 * y * line; in < (2 * y + 1) * line;
         in += 2 * channels, out += channels) {
      ForEachVector(0, channels, [&](int64_t c, auto access) HWY_ATTR {
        const Real max = access.Load(args.y + out + c);
        Real dy = access.Load(args.dy + out + c) + Splat(0);
        HWY_UNROLL(4)
        for (const int64_t offset : offsets) {
          const int64_t at = in + offset + c;
          const Mask is_max = access.Load(args.x + at) == max;
          access.Store(Backpropagate(args.activation_gradient, at, access,
                                     hn::IfThenElseZero(is_max, dy)),
                       args.dx + at);
          dy = hn::IfThenZeroElse(is_max, dy);
        }
      });
    }
  }
}

void PoolBackwardOnTarget(int64_t begin, int64_t end, PoolBackwardArgs args) {
  const Pooling& pooling = args.pooling;
  const Activation::Kind kind = args.activation_gradient.activation.kind;
  if (IsUsualMaxPool(pooling) && kind == Activation::kLinear)
    return UsualMaxPoolBackward<Activation::kLinear>(begin, end, args);
  if (IsUsualMaxPool(pooling) && kind == Activation::kRelu)
    return UsualMaxPoolBackward<Activation::kRelu>(begin, end, args);
  const int64_t size = pooling.geometry.input.area() * pooling.channels;
  for (int64_t image = begin; image < end; ++image) {
    std::fill_n(args.dx + image * size, size, 0.0F);
    ForEachWindow(
        pooling, image, [&](const Window& window, int64_t out) HWY_ATTR {
          ForEachVector(
              0, pooling.channels, [&](int64_t c, auto access) HWY_ATTR {
                const auto add = [&](int64_t pixel, Real share) HWY_ATTR {
                  access.Store(access.Load(args.dx + pixel + c) + share,
                               args.dx + pixel + c);
                };
                Real dy = access.Load(args.dy + out + c);
                if (pooling.kind == Pooling::kMax) {
                  const Real max = access.Load(args.y + out + c);
                  window.ForEachPixel([&](int64_t pixel) HWY_ATTR {
                    const Mask is_max = access.Load(args.x + pixel + c) == max;
                    add(pixel, hn::IfThenElseZero(is_max, dy));
                    dy = hn::IfThenZeroElse(is_max, dy);
                  });
                } else {
                  dy = dy / Splat(window.count);
                  window.ForEachPixel([&](int64_t pixel)
                                          HWY_ATTR { add(pixel, dy); });
                }
              });
        });
    if (kind == Activation::kLinear) continue;
    ForEachVector(
        image * size, (image + 1) * size, [&](int64_t i, auto access) HWY_ATTR {
          access.Store(Backpropagate(args.activation_gradient, i, access,
                                     access.Load(args.dx + i)),
                       args.dx + i);
        });
  }
}

}  // namespace lockstep::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lockstep::cpu {

HWY_EXPORT(PoolOnTarget);
HWY_EXPORT(PoolBackwardOnTarget);

namespace {

void PadImages(int64_t begin, int64_t end, const PadArgs& args) {
  const int64_t size = args.output.area() * args.channels;
  // Pixels that stay next to each other move together.
  const int run = args.spacing.width == 1 ? args.input.width : 1;
  const int64_t run_floats = int64_t{run} * args.channels;
  const float* from = args.x + begin * args.input.area() * args.channels;
  for (int64_t image = begin; image < end; ++image) {
    float* const to = args.y + image * size;
    std::fill_n(to, size, 0.0F);
    for (int64_t y = 0; y < args.input.height; ++y) {
      const int64_t row = args.offset.height + y * args.spacing.height;
      for (int64_t x = 0; x < args.input.width; x += run, from += run_floats) {
        const int64_t column = args.offset.width + x * args.spacing.width;
        std::copy_n(from, run_floats,
                    to + (row * args.output.width + column) * args.channels);
      }
    }
  }
}

int64_t ImageCost(const Pooling& pooling) {
  return pooling.geometry.input.area() * pooling.channels * kCopyCost;
}

}  // namespace

void RunTuned(Threads& threads, const PadArgs& args) {
  threads.Split(args.images, args.output.area() * args.channels * kCopyCost,
                PadImages, args);
}

void RunTuned(Threads& threads, const PoolArgs& args) {
  threads.Split(args.pooling.images, ImageCost(args.pooling),
                HWY_DYNAMIC_POINTER(PoolOnTarget), args);
}

void RunTuned(Threads& threads, const PoolBackwardArgs& args) {
  threads.Split(args.pooling.images, ImageCost(args.pooling),
                HWY_DYNAMIC_POINTER(PoolBackwardOnTarget), args);
}

}  // namespace lockstep::cpu
#endif
