// The pieces that messages to users are made of.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/strings/str_format.h"
#include "absl/types/span.h"

namespace lockstep {

// A fault in the job, the data or the command line: exit code 2.
template <typename... Args>
absl::Status BadInput(const absl::FormatSpec<Args...>& format,
                      const Args&... args) {
  return absl::InvalidArgumentError(absl::StrFormat(format, args...));
}

// Escapes the control characters, which a terminal would obey.
std::string Printable(std::string_view text);

// Printable, in double quotes, and cut short if it is long.
std::string Quoted(std::string_view text);

// Quoted names with commas between. A long list shows only its two ends.
std::string QuotedList(absl::Span<const std::string> names);

// `did you mean "..."? ` with the nearest candidate, or nothing if none is
// near.
std::string Suggestion(std::string_view name,
                       absl::Span<const std::string> candidates);

// 1,234,567
std::string Grouped(int64_t number);

// "1 lane", "1,024 lanes"
std::string Counted(int64_t number, std::string_view noun);

}  // namespace lockstep
