// An image as 8-bit pixels, which is the form in which it is decoded, resized,
// held and augmented.
#pragma once

#include <cstdint>
#include <vector>

namespace lockstep {

// Pixels that something else owns. `stride` is the bytes from one row to the
// next, so that it can be a part of a larger picture.
struct PictureView {
  const uint8_t* values = nullptr;
  int64_t height = 0;
  int64_t width = 0;
  int channels = 0;
  int64_t stride = width * channels;

  PictureView Part(int64_t top, int64_t left, int64_t rows,
                   int64_t columns) const {
    return {values + top * stride + left * channels, rows, columns, channels,
            stride};
  }
};

// Its values are [height, width, channels]: grey, or red, green and blue.
struct Picture {
  int64_t height = 0;
  int64_t width = 0;
  int channels = 0;
  std::vector<uint8_t> values;

  PictureView view() const { return {values.data(), height, width, channels}; }
};

}  // namespace lockstep
