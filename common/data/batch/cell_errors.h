// The errors for a cell that does not hold what its column should. Each is
// InvalidArgument, starts with the cell's `place` from Batch::Place(), and says
// how to put it right.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/types/span.h"
#include "common/base/shape.h"
#include "proto/job.pb.h"

namespace lockstep {

// For a word where a number belongs. It looks for the likely cause, such as the
// wrong decimal mark, and offers `other_fix` after the usual remedies.
absl::Status NotANumberError(std::string_view place, std::string_view text,
                             std::string_view other_fix = "");

// For a text that is not a date in that `order`.
absl::Status NotADateError(std::string_view place, std::string_view text,
                           std::optional<v1::DateOrder> order);

// For an array whose shape is not that of the `others` in its column.
absl::Status ShapeError(std::string_view place, const Shape& shape,
                        const Shape& others);

// Checks that each number is missing or is a whole number in [0, limit), as an
// embedding needs. A `limit` of 0 checks nothing. Number is float or double.
template <typename Number>
absl::Status CheckIds(absl::Span<const Number> numbers, int64_t limit,
                      absl::FunctionRef<std::string(size_t)> place_of);

}  // namespace lockstep
