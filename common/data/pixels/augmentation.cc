#include "common/data/pixels/augmentation.h"

#include <algorithm>
#include <cmath>

#include "absl/types/span.h"
#include "common/data/pixels/decoding.h"
#include "common/data/pixels/packed_image.h"
#include "common/data/pixels/resizing.h"

namespace lockstep {
namespace {

// Shares and factors are in thousandths.
constexpr int64_t kOne = 1000;
// timm's crops go down to 8% of the area, which suits hundreds of epochs on
// ImageNet. Such a crop often misses the subject, and a few epochs on a small
// data set do not make up for that.
constexpr int64_t kLeastArea = 350;
constexpr int64_t kMostStretch = 1333;
constexpr int64_t kColourJitter = 400;

// Draws the numbers of one generator in turn.
class Draws {
 public:
  explicit Draws(const Random& random) : random_(random) {}

  int64_t Between(int64_t least, int64_t most) {
    return least +
           static_cast<int64_t>(random_.Below(next_++, most - least + 1));
  }
  bool Coin() { return Between(0, 1) == 1; }

 private:
  const Random random_;
  uint64_t next_ = 0;
};

// A part of the canvas with about the proportions of the network's input.
PictureView RandomPart(const PictureView& canvas, const v1::Image& image,
                       Draws draws) {
  const auto placed = [&](int64_t rows, int64_t columns) {
    const int64_t top = draws.Between(0, canvas.height - rows);
    const int64_t left = draws.Between(0, canvas.width - columns);
    return canvas.Part(top, left, rows, columns);
  };
  constexpr int kTries = 10;
  for (int i = 0; i < kTries; ++i) {
    const int64_t area =
        canvas.height * canvas.width * draws.Between(kLeastArea, kOne) / kOne;
    const int64_t stretch = draws.Between(kOne, kMostStretch);
    const bool wider = draws.Coin();
    const int64_t across = image.width() * (wider ? stretch : kOne);
    const int64_t down = image.height() * (wider ? kOne : stretch);
    // IEEE 754 rounds a square root exactly.
    const int64_t squared = area * down / across;
    const auto rows = static_cast<int64_t>(std::sqrt(squared));
    const int64_t columns = rows * across / down;
    if (rows >= 1 && rows <= canvas.height && columns >= 1 &&
        columns <= canvas.width)
      return placed(rows, columns);
  }
  return placed(
      std::clamp<int64_t>(canvas.width * image.height() / image.width(), 1,
                          canvas.height),
      std::clamp<int64_t>(canvas.height * image.width() / image.height(), 1,
                          canvas.width));
}

void Mirror(absl::Span<uint8_t> values, int64_t width, int channels) {
  for (uint8_t* row = values.begin(); row < values.end();
       row += width * channels) {
    for (int64_t x = 0; x < width / 2; ++x) {
      std::swap_ranges(row + x * channels, row + (x + 1) * channels,
                       row + (width - 1 - x) * channels);
    }
  }
}

// Multiplies the distance of each value from `base`.
void ScaleFrom(int base, int factor, absl::Span<uint8_t> values) {
  constexpr int kUnit = kOne;
  for (uint8_t& value : values) {
    value = std::clamp(
        (base * kUnit + (value - base) * factor + kUnit / 2) / kUnit, 0, 255);
  }
}

// Changes the brightness, then the contrast, and then the saturation.
void JitterColour(absl::Span<uint8_t> values, int channels, Draws draws) {
  const auto factor = [&] {
    return static_cast<int>(
        draws.Between(kOne - kColourJitter, kOne + kColourJitter));
  };
  ScaleFrom(0, factor(), values);
  int64_t sum = 0;
  for (size_t at = 0; at < values.size(); at += channels)
    sum += channels == 1 ? values[at] : GreyOf(&values[at]);
  ScaleFrom(sum * channels / std::ssize(values), factor(), values);
  if (channels == 1) return;
  const int saturation = factor();
  for (size_t at = 0; at < values.size(); at += 3)
    ScaleFrom(GreyOf(&values[at]), saturation, {&values[at], 3});
}

}  // namespace

void Augment(const v1::Image& image, const Random& random, float* packed) {
  using Options = v1::ImageOptions;
  const absl::Span<uint8_t> values(reinterpret_cast<uint8_t*>(packed),
                                   ElementCount(ImageShape(image)));
  // Each way has draws of its own, so that adding one does not change another.
  if (Augments(image, Options::AUGMENTATION_CROP)) {
    Resize(RandomPart(CanvasIn(packed, image), image,
                      Draws(random.Fork(Options::AUGMENTATION_CROP))),
           image.filter(), {image.height()}, {image.width()}, values.data());
  }
  if (Augments(image, Options::AUGMENTATION_FLIP) &&
      Draws(random.Fork(Options::AUGMENTATION_FLIP)).Coin())
    Mirror(values, image.width(), image.channels());
  if (Augments(image, Options::AUGMENTATION_COLOR)) {
    JitterColour(values, image.channels(),
                 Draws(random.Fork(Options::AUGMENTATION_COLOR)));
  }
}

}  // namespace lockstep
