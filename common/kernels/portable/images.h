// Padding and pooling of images, which are [height, width, channels]. kernel.h
// explains the terms and what a kernel's struct must have.
#pragma once

#include <cstdint>

#include "common/kernels/portable/backpropagate.h"

namespace lockstep {

struct Extent {
  int height = 1;
  int width = 1;

  LOCKSTEP_PORTABLE int64_t area() const { return int64_t{height} * width; }
  bool operator==(const Extent&) const = default;
};

// Where an element lies among images of one size.
struct Pixel {
  int64_t image;
  int y;
  int x;
  int channel;

  LOCKSTEP_PORTABLE static Pixel At(int64_t index, Extent size, int channels) {
    const int64_t pixel = index / channels;
    return {pixel / size.area(),
            static_cast<int>(pixel / size.width % size.height),
            static_cast<int>(pixel % size.width),
            static_cast<int>(index % channels)};
  }
  // The index of the same image's and channel's element at another place.
  LOCKSTEP_PORTABLE int64_t Index(int row, int column, Extent size,
                                  int channels) const {
    return ((image * size.height + row) * size.width + column) * channels +
           channel;
  }
};

// Copies pixel (y, x) of each image to offset + (y, x) * spacing in a larger
// one, which is +0 everywhere else. Every pixel must land inside.
struct PadArgs {
  int64_t images = 0;
  int channels = 1;
  Extent input;
  Extent output;
  Extent offset = {0, 0};
  Extent spacing = {1, 1};
  const float* x = nullptr;  // [images, input, channels]
  float* y = nullptr;        // [images, output, channels]

  int64_t tasks() const { return images * output.area() * channels; }
  LOCKSTEP_PORTABLE void Run(int64_t task) const {
    const Pixel to = Pixel::At(task, output, channels);
    const int down = to.y - offset.height;
    const int across = to.x - offset.width;
    const int row = down / spacing.height;
    const int column = across / spacing.width;
    const bool copied = down >= 0 && down % spacing.height == 0 &&
                        row < input.height && across >= 0 &&
                        across % spacing.width == 0 && column < input.width;
    y[task] = copied ? x[to.Index(row, column, input, channels)] : 0.0F;
  }
};

// The window of output pixel p starts at input pixel p * stride - padding.
struct WindowGeometry {
  Extent input;
  Extent output;
  Extent window;
  Extent stride;
  Extent padding = {0, 0};
  Extent dilation = {1, 1};  // From one of a window's pixels to the next.

  // What a window covers, from its first pixel to its last.
  Extent span() const {
    return {(window.height - 1) * dilation.height + 1,
            (window.width - 1) * dilation.width + 1};
  }
};

// Windows are cut to the image, and each has at least one of its pixels. They
// are not dilated.
struct Pooling {
  enum Kind { kMax, kAverage };
  Kind kind = kMax;
  int64_t images = 0;
  int channels = 1;
  WindowGeometry geometry;

  // Calls visit(index) for the inputs in one output's window, row by row.
  // Returns how many there are.
  template <typename Visit>
  LOCKSTEP_PORTABLE int64_t ForEachInput(Pixel out, const Visit& visit) const {
    const WindowGeometry& g = geometry;
    const int top = out.y * g.stride.height - g.padding.height;
    const int left = out.x * g.stride.width - g.padding.width;
    int64_t count = 0;
    for (int y = top < 0 ? 0 : top;
         y < top + g.window.height && y < g.input.height; ++y) {
      for (int x = left < 0 ? 0 : left;
           x < left + g.window.width && x < g.input.width; ++x, ++count) {
        visit(out.Index(y, x, g.input, channels));
      }
    }
    return count;
  }
};

// A maximum folds its window with Larger, from the first pixel. An average adds
// the pixels up from +0, and divides by their count.
struct PoolArgs {
  Pooling pooling;
  const float* x = nullptr;
  float* y = nullptr;

  int64_t tasks() const {
    return pooling.images * pooling.geometry.output.area() * pooling.channels;
  }
  LOCKSTEP_PORTABLE void Run(int64_t task) const {
    bool first = true;
    float max = 0;
    float sum = 0;
    const int64_t count = pooling.ForEachInput(
        Pixel::At(task, pooling.geometry.output, pooling.channels),
        [&](int64_t i) {
          max = first ? x[i] : scalar::Larger(max, x[i]);
          sum += x[i];
          first = false;
        });
    y[task] =
        pooling.kind == Pooling::kMax ? max : sum / static_cast<float>(count);
  }
};

// A pixel's gradient adds up from +0 what each window that covers it hands
// back, in the windows' order, and then goes through back(). A maximum hands dy
// to the first pixel that equals y, and an average hands dy / count to each.
struct PoolBackwardArgs {
  Pooling pooling;
  const float* x = nullptr;
  const float* y = nullptr;
  const float* dy = nullptr;
  ActivationGradient activation_gradient;
  float* dx = nullptr;

  int64_t tasks() const {
    return pooling.images * pooling.geometry.input.area() * pooling.channels;
  }
  LOCKSTEP_PORTABLE void Run(int64_t task) const {
    const WindowGeometry& g = pooling.geometry;
    const Pixel in = Pixel::At(task, g.input, pooling.channels);
    float sum = 0;
    for (Pixel out = {in.image, 0, 0, in.channel}; out.y < g.output.height;
         ++out.y) {
      const int down = in.y + g.padding.height - out.y * g.stride.height;
      if (down < 0 || down >= g.window.height) continue;
      for (out.x = 0; out.x < g.output.width; ++out.x) {
        const int across = in.x + g.padding.width - out.x * g.stride.width;
        if (across >= 0 && across < g.window.width) sum += Share(out, task);
      }
    }
    dx[task] = scalar::Backpropagate(activation_gradient, task, sum);
  }

  LOCKSTEP_PORTABLE float Share(Pixel out, int64_t input) const {
    const int64_t at =
        out.Index(out.y, out.x, pooling.geometry.output, pooling.channels);
    int64_t winner = -1;
    const int64_t count = pooling.ForEachInput(out, [&](int64_t i) {
      if (winner < 0 && x[i] == y[at]) winner = i;
    });
    if (pooling.kind == Pooling::kMax) return winner == input ? dy[at] : 0.0F;
    return dy[at] / static_cast<float>(count);
  }
};

}  // namespace lockstep
