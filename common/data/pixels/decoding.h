// Decodes the JPEG and PNG files of an image input, to the pixels that Pillow's
// exif_transpose() and convert() give.
//
// An error is InvalidArgument, and is worded to follow the name of the image.
#pragma once

#include <cstdint>
#include <string_view>

#include "absl/status/statusor.h"
#include "common/data/pixels/picture.h"

namespace lockstep {

// Whether the bytes start as those of a JPEG or a PNG file do.
bool StartsLikeImage(std::string_view bytes);

// The upright picture, with 1 or 3 `channels`. Transparency is dropped, and a
// value of 16 bits keeps its upper 8.
absl::StatusOr<Picture> DecodePicture(std::string_view bytes, int channels);

// Fails exactly when DecodePicture() does, in less time.
absl::Status CheckDecodes(std::string_view bytes);

// The brightness of a pixel, by ITU-R 601.
inline int GreyOf(const uint8_t* rgb) {
  return (19595 * rgb[0] + 38470 * rgb[1] + 7471 * rgb[2] + 0x8000) >> 16;
}

}  // namespace lockstep
