// Padding and pooling. A thread takes kWidth neighbouring channels of a pixel.
#include "common/kernels/cuda/indexing.cuh"
#include "common/kernels/cuda/launch.cuh"
#include "common/kernels/cuda/matmul/tiles.h"
#include "common/kernels/cuda/pack.cuh"
#include "common/kernels/cuda/tuned.h"
#include "common/kernels/formulas/scalar.h"

namespace lockstep::cuda {
namespace {

struct Place {
  int64_t image;
  int y;
  int x;
  int channel;

  // The index of this image and channel at another pixel, in images of
  // `extent`.
  __device__ int64_t Index(Extent extent, int channels, int at_y,
                           int at_x) const {
    return ((image * extent.height + at_y) * extent.width + at_x) * channels +
           channel;
  }
};

// Runs body(place) for every kWidth-th channel of every pixel.
template <int kWidth, typename Body>
void ForEachPlace(Queue& queue, int64_t images, Extent extent, int channels,
                  Body body) {
  const Divisor packs(channels / kWidth);
  const Divisor columns(extent.width);
  const Divisor rows(extent.height);
  ForEach(queue, images * extent.area() * (channels / kWidth),
          [=] __device__(int64_t index) {
            const int channel = packs.TakeDigit(index) * kWidth;
            const int x = columns.TakeDigit(index);
            const int y = rows.TakeDigit(index);
            body(Place{index, y, x, channel});
          });
}

// The part of a rectangle that lies inside the input.
struct Box {
  int top;
  int bottom;
  int left;
  int right;

  // Of `size`, from where the window of output pixel (y, x) starts.
  __device__ Box(const WindowGeometry& g, Extent size, int y, int x) {
    const int first_y = y * g.stride.height - g.padding.height;
    const int first_x = x * g.stride.width - g.padding.width;
    top = max(first_y, 0);
    bottom = min(first_y + size.height, g.input.height);
    left = max(first_x, 0);
    right = min(first_x + size.width, g.input.width);
  }

  __device__ float count() const {
    return static_cast<float>((bottom - top) * (right - left));
  }
};

template <int kWidth>
void PadPacks(Queue& queue, const PadArgs& args) {
  const Divisor spacing_y(args.spacing.height);
  const Divisor spacing_x(args.spacing.width);
  ForEachPlace<kWidth>(
      queue, args.images, args.output, args.channels,
      [=] __device__(Place place) {
        int64_t y = place.y - args.offset.height;
        int64_t x = place.x - args.offset.width;
        Pack<kWidth> values = {};
        if (y >= 0 && x >= 0 && spacing_y.TakeDigit(y) == 0 &&
            spacing_x.TakeDigit(x) == 0 && y < args.input.height &&
            x < args.input.width) {
          values = Pack<kWidth>::Load(
              args.x + place.Index(args.input, args.channels, y, x));
        }
        values.Store(args.y +
                     place.Index(args.output, args.channels, place.y, place.x));
      });
}

template <int kWidth>
void PoolPacks(Queue& queue, const Pooling& pooling, const float* input,
               float* output) {
  const int channels = pooling.channels;
  const WindowGeometry g = pooling.geometry;
  const bool is_max = pooling.kind == Pooling::kMax;
  ForEachPlace<kWidth>(
      queue, pooling.images, g.output, channels, [=] __device__(Place place) {
        const Box window(g, g.window, place.y, place.x);
        Pack<kWidth> result = {};
        for (int y = window.top; y < window.bottom; ++y) {
          for (int x = window.left; x < window.right; ++x) {
            const auto values = Pack<kWidth>::Load(
                input + place.Index(g.input, channels, y, x));
            if (is_max && y == window.top && x == window.left) result = values;
#pragma unroll
            for (int i = 0; i < kWidth; ++i) {
              result[i] = is_max ? scalar::Larger(result[i], values[i])
                                 : result[i] + values[i];
            }
          }
        }
        if (!is_max) {
#pragma unroll
          for (int i = 0; i < kWidth; ++i) result[i] /= window.count();
        }
        result.Store(output +
                     place.Index(g.output, channels, place.y, place.x));
      });
}

// Hands a window's gradient to its pixels, which must ask in the window's
// order.
template <int kWidth>
class WindowGradient {
 public:
  __device__ WindowGradient(const PoolBackwardArgs& args, const Box& window,
                            int64_t output)
      : x_(args.pooling.kind == Pooling::kMax ? args.x : nullptr),
        dy_(Pack<kWidth>::Load(args.dy + output)) {
    if (x_ != nullptr) {
      y_ = Pack<kWidth>::Load(args.y + output);
      return;
    }
#pragma unroll
    for (int i = 0; i < kWidth; ++i) dy_[i] /= window.count();
  }

  // Adds the share of the input at `index` to `dx`.
  __device__ void Hand(int64_t index, Pack<kWidth>& dx) {
    Pack<kWidth> x = {};
    if (x_ != nullptr) x = Pack<kWidth>::Load(x_ + index);
#pragma unroll
    for (int i = 0; i < kWidth; ++i) {
      if (x_ == nullptr || (!handed_[i] && x[i] == y_[i])) {
        dx[i] += dy_[i];
        handed_[i] = true;
      }
    }
  }

 private:
  const float* x_;  // Null for an average.
  Pack<kWidth> dy_;
  Pack<kWidth> y_ = {};
  bool handed_[kWidth] = {};
};

// For windows that do not overlap. The strides cut the input into cells with at
// most one window each, and a thread takes a cell, so it reads each pixel once.
template <int kWidth>
void PoolBackwardByCell(Queue& queue, const PoolBackwardArgs& args) {
  const int channels = args.pooling.channels;
  const WindowGeometry g = args.pooling.geometry;
  const Extent cells = {
      static_cast<int>(
          DivideRoundingUp(g.input.height + g.padding.height, g.stride.height)),
      static_cast<int>(
          DivideRoundingUp(g.input.width + g.padding.width, g.stride.width))};
  ForEachPlace<kWidth>(
      queue, args.pooling.images, cells, channels, [=] __device__(Place place) {
        const Box cell(g, g.stride, place.y, place.x);
        const Box window(g, g.window, place.y, place.x);
        const bool has_window =
            place.y < g.output.height && place.x < g.output.width;
        WindowGradient<kWidth> gradient(
            args, window,
            has_window ? place.Index(g.output, channels, place.y, place.x) : 0);
        for (int y = cell.top; y < cell.bottom; ++y) {
          for (int x = cell.left; x < cell.right; ++x) {
            const int64_t index = place.Index(g.input, channels, y, x);
            Pack<kWidth> dx = {};
            if (has_window && y < window.bottom && x < window.right)
              gradient.Hand(index, dx);
            Backpropagate(args.activation_gradient, index, dx)
                .Store(args.dx + index);
          }
        }
      });
}

// The first window that reaches `padded`, a coordinate that counts the padding.
__device__ int FirstWindow(int padded, int window, int stride) {
  return padded < window ? 0 : (padded - window) / stride + 1;
}

// For any windows. A thread takes a pixel, and visits each window that covers
// it.
template <int kWidth>
void PoolBackwardByPixel(Queue& queue, const PoolBackwardArgs& args) {
  const int channels = args.pooling.channels;
  const WindowGeometry g = args.pooling.geometry;
  ForEachPlace<kWidth>(
      queue, args.pooling.images, g.input, channels,
      [=] __device__(Place place) {
        const int64_t index = place.Index(g.input, channels, place.y, place.x);
        const int padded_y = place.y + g.padding.height;
        const int padded_x = place.x + g.padding.width;
        const int first_x =
            FirstWindow(padded_x, g.window.width, g.stride.width);
        Pack<kWidth> dx = {};
        for (int out_y =
                 FirstWindow(padded_y, g.window.height, g.stride.height);
             out_y < g.output.height && out_y * g.stride.height <= padded_y;
             ++out_y) {
          for (int out_x = first_x;
               out_x < g.output.width && out_x * g.stride.width <= padded_x;
               ++out_x) {
            const Box window(g, g.window, out_y, out_x);
            WindowGradient<kWidth> gradient(
                args, window, place.Index(g.output, channels, out_y, out_x));
            // An earlier pixel may take a maximum's gradient.
            Pack<kWidth> others = {};
            for (int y = window.top;
                 args.pooling.kind == Pooling::kMax && y <= place.y; ++y) {
              for (int x = window.left;
                   x < (y < place.y ? window.right : place.x); ++x) {
                gradient.Hand(place.Index(g.input, channels, y, x), others);
              }
            }
            gradient.Hand(index, dx);
          }
        }
        Backpropagate(args.activation_gradient, index, dx)
            .Store(args.dx + index);
      });
}

template <int kWidth>
void PoolBackwardPacks(Queue& queue, const PoolBackwardArgs& args) {
  const WindowGeometry& g = args.pooling.geometry;
  if (g.window.height <= g.stride.height && g.window.width <= g.stride.width &&
      g.output.area() > 0) {
    PoolBackwardByCell<kWidth>(queue, args);
  } else {
    PoolBackwardByPixel<kWidth>(queue, args);
  }
}

}  // namespace

void RunTuned(Queue& queue, const PadArgs& args) {
  if (args.channels % 4 == 0 && AlignedForFours(args.x, args.y)) {
    PadPacks<4>(queue, args);
  } else {
    PadPacks<1>(queue, args);
  }
}

void RunTuned(Queue& queue, const PoolArgs& args) {
  const auto& [pooling, x, y] = args;
  if (pooling.channels % 4 == 0 && AlignedForFours(x, y)) {
    PoolPacks<4>(queue, pooling, x, y);
  } else {
    PoolPacks<1>(queue, pooling, x, y);
  }
}

void RunTuned(Queue& queue, const PoolBackwardArgs& args) {
  if (args.pooling.channels % 4 == 0 &&
      AlignedForFours(args.x, args.y, args.dy, args.activation_gradient.output,
                      args.dx)) {
    PoolBackwardPacks<4>(queue, args);
  } else {
    PoolBackwardPacks<1>(queue, args);
  }
}

}  // namespace lockstep::cuda
