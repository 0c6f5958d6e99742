// Decodes the PNG and JPEG images that are stored in a table's cells.
//
// Both functions give the shape [height, width, channels] and the values as
// they are stored, without colour correction. An error is InvalidArgument, and
// is worded to follow the place of the cell.
#pragma once

#include <string_view>

#include "common/data/arrays/array_value.h"

namespace lockstep {

// A PNG without an alpha channel may still mark a colour or palette entries as
// transparent. That gives an alpha channel only if `key_is_alpha` is set.
absl::Status DecodePng(std::string_view bytes, bool key_is_alpha,
                       ArrayValue& image);

// Gives one channel for a grey image, and otherwise three.
absl::Status DecodeJpeg(std::string_view bytes, ArrayValue& image);

}  // namespace lockstep
