#pragma once

#include <string_view>

#include "common/data/array_value.h"

namespace lockstep {

// Both give [height, width, channels] and the values as stored, without colour
// correction. An error completes "the cell ...".
absl::Status DecodePng(std::string_view bytes, ArrayValue& image);
absl::Status DecodeJpeg(std::string_view bytes, ArrayValue& image);

}  // namespace lockstep
