#include "common/data/pixels/packed_image.h"

#include <algorithm>
#include <cmath>

#include "common/data/pixels/resizing.h"

namespace lockstep {
namespace {

int64_t CanvasPixels(const v1::Image& image) {
  return int64_t{2} * image.height() * image.width();
}

int64_t FloatsOfBytes(int64_t bytes) {
  constexpr int64_t kBytes = sizeof(float);
  return (bytes + kBytes - 1) / kBytes;
}

// Where a canvas has its height and its width.
int64_t CanvasSizesAt(const v1::Image& image) {
  return FloatsOfBytes(CanvasPixels(image) * image.channels());
}

// The middle `count` of `size` pixels. As in Python, a half rounds to even.
ResizedAxis MiddleOf(int64_t size, int64_t count) {
  const int64_t spare = size - count;
  return {size, spare / 2 + (spare % 4 == 3 ? 1 : 0), count};
}

}  // namespace

Shape ImageShape(const v1::Image& image) {
  return {image.height(), image.width(), image.channels()};
}

bool Augments(const v1::Image& image, v1::ImageOptions::Augmentation way) {
  return std::ranges::count(image.augment(), way) > 0;
}

int64_t PackedImageFloats(const v1::Image& image) {
  return Augments(image, v1::ImageOptions::AUGMENTATION_CROP)
             ? CanvasSizesAt(image) + 2
             : FloatsOfBytes(ElementCount(ImageShape(image)));
}

void PackMiddle(const PictureView& picture, const v1::Image& image,
                float* packed) {
  auto height = static_cast<int64_t>(image.height() / image.crop_fraction());
  auto width = static_cast<int64_t>(image.width() / image.crop_fraction());
  if (picture.width * height <= picture.height * width) {
    height = width * picture.height / picture.width;
  } else {
    width = height * picture.width / picture.height;
  }
  Resize(picture, image.filter(), MiddleOf(height, image.height()),
         MiddleOf(width, image.width()), reinterpret_cast<uint8_t*>(packed));
}

void PackCanvas(const PictureView& picture, const v1::Image& image,
                float* packed) {
  // A panorama loses its ends, or too few pixels would be left for its short
  // side.
  const auto kept = [](int64_t size, int64_t fitting) {
    return std::clamp<int64_t>(2 * fitting, 1, size);
  };
  const int64_t rows =
      kept(picture.height, picture.width * image.height() / image.width());
  const int64_t columns =
      kept(picture.width, picture.height * image.width() / image.height());
  int64_t height = rows;
  int64_t width = columns;
  if (const int64_t room = CanvasPixels(image); rows * columns > room) {
    // IEEE 754 rounds a square root exactly.
    const int64_t squared = room * rows / columns;
    height =
        std::clamp<int64_t>(static_cast<int64_t>(std::sqrt(squared)), 1, room);
    width = std::clamp<int64_t>(height * columns / rows, 1, room / height);
  }
  Resize(picture.Part((picture.height - rows) / 2,
                      (picture.width - columns) / 2, rows, columns),
         image.filter(), {height}, {width}, reinterpret_cast<uint8_t*>(packed));
  packed[CanvasSizesAt(image)] = height;
  packed[CanvasSizesAt(image) + 1] = width;
}

PictureView CanvasIn(const float* packed, const v1::Image& image) {
  return {reinterpret_cast<const uint8_t*>(packed),
          static_cast<int64_t>(packed[CanvasSizesAt(image)]),
          static_cast<int64_t>(packed[CanvasSizesAt(image) + 1]),
          image.channels()};
}

void UnpackPixels(const float* packed, int64_t count, float* values) {
  const auto* const pixels = reinterpret_cast<const uint8_t*>(packed);
  for (int64_t at = 0; at < count; ++at) values[at] = pixels[at] / 255.0F;
}

}  // namespace lockstep
