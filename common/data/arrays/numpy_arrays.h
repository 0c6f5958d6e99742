#pragma once

#include <string_view>

#include "common/data/arrays/array_value.h"

namespace lockstep {

// What numpy.save wrote, and what numpy.savez wrote of one array. An error
// completes "the cell ...".
absl::Status DecodeNpy(std::string_view bytes, ArrayValue& array);
absl::Status DecodeNpz(std::string_view bytes, ArrayValue& array);

}  // namespace lockstep
