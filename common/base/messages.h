// Helpers for writing messages to users. An error gives its cause, then a
// semicolon, then what to do about it.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/strings/str_format.h"
#include "absl/types/span.h"

namespace lockstep {

// An InvalidArgument error, for a fault in the job, the data or the command
// line. A program that ends with it exits with code 2.
template <typename... Args>
absl::Status BadInput(const absl::FormatSpec<Args...>& format,
                      const Args&... args) {
  return absl::InvalidArgumentError(absl::StrFormat(format, args...));
}

// Escapes the control characters, which a terminal would obey.
std::string Printable(std::string_view text);

// The Printable text in double quotes, and cut short if it is long.
std::string Quoted(std::string_view text);

// Quoted names with commas between. A long list shows only its two ends.
std::string QuotedList(absl::Span<const std::string> names);

// Returns `did you mean "..."? ` with the candidate nearest to `name`, or an
// empty string if none is near.
std::string Suggestion(std::string_view name,
                       absl::Span<const std::string> candidates);

// The number with thousands separators, as in "1,234,567".
std::string Grouped(int64_t number);

// The number and its noun, as in "1 lane" or "1,024 lanes".
std::string Counted(int64_t number, std::string_view noun);

}  // namespace lockstep
