#include "common/data/pixels/orientation.h"

#include <algorithm>

namespace lockstep {

int OrientationOf(std::string_view exif) {
  constexpr uint64_t kOrientationTag = 0x112;
  constexpr uint64_t kLongType = 4;
  constexpr uint64_t kEntryBytes = 12;
  const bool big_endian = exif.starts_with("MM");
  if (!big_endian && !exif.starts_with("II")) return 1;
  // Whatever lies past the end reads as 0.
  const auto number = [&](uint64_t at, int bytes) {
    uint64_t value = 0;
    for (int i = 0; i < bytes && at + bytes <= exif.size(); ++i) {
      value = value << 8 |
              static_cast<uint8_t>(exif[at + (big_endian ? i : bytes - 1 - i)]);
    }
    return value;
  };
  const uint64_t directory = number(4, 4);
  for (uint64_t i = 0; i < number(directory, 2); ++i) {
    const uint64_t entry = directory + 2 + i * kEntryBytes;
    if (number(entry, 2) != kOrientationTag) continue;
    const uint64_t value =
        number(entry + 8, number(entry + 2, 2) == kLongType ? 4 : 2);
    return value >= 1 && value <= 8 ? static_cast<int>(value) : 1;
  }
  return 1;
}

Picture Upright(Picture stored, int orientation) {
  if (orientation == 1) return stored;
  const bool transposed = orientation >= 5;
  const bool from_right = orientation == 2 || orientation == 3 ||
                          orientation == 7 || orientation == 8;
  const bool from_bottom = orientation == 3 || orientation == 4 ||
                           orientation == 6 || orientation == 7;
  const int channels = stored.channels;
  const int64_t stride = stored.width * channels;
  const int64_t first = (from_bottom ? (stored.height - 1) * stride : 0) +
                        (from_right ? stride - channels : 0);
  // The steps through the stored values for the next column, and the next row.
  int64_t across = from_right ? -channels : channels;
  int64_t down = from_bottom ? -stride : stride;
  Picture upright = {stored.height, stored.width, channels,
                     std::vector<uint8_t>(stored.values.size())};
  if (transposed) {
    std::swap(across, down);
    std::swap(upright.height, upright.width);
  }
  uint8_t* to = upright.values.data();
  for (int64_t y = 0; y < upright.height; ++y) {
    for (int64_t x = 0; x < upright.width; ++x) {
      const uint8_t* const from = &stored.values[first + y * down + x * across];
      for (int channel = 0; channel < channels; ++channel)
        *to++ = from[channel];
    }
  }
  return upright;
}

}  // namespace lockstep
