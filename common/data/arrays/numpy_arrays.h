// Decodes the NumPy arrays that are stored in a table's cells, as Petastorm
// writes them. An error is InvalidArgument, and is worded to follow the place
// of the cell.
#pragma once

#include <string_view>

#include "common/data/arrays/array_value.h"

namespace lockstep {

// Decodes what numpy.save wrote, if it holds little-endian numbers.
absl::Status DecodeNpy(std::string_view bytes, ArrayValue& array);

// Decodes what numpy.savez or savez_compressed wrote, if it holds one such
// array.
absl::Status DecodeNpz(std::string_view bytes, ArrayValue& array);

}  // namespace lockstep
