#pragma once

#include <string_view>

#include "common/data/arrays/array_value.h"

namespace lockstep {

// Both give [height, width, channels] and the values as stored, without colour
// correction. An error completes "the cell ...".
// A palette's transparency, or a colour that is marked as transparent, gives an
// alpha channel only if `key_is_alpha`.
absl::Status DecodePng(std::string_view bytes, bool key_is_alpha,
                       ArrayValue& image);
absl::Status DecodeJpeg(std::string_view bytes, ArrayValue& image);

}  // namespace lockstep
