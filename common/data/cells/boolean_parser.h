// Recognises the words for true and false, which tools write in various cases.
#pragma once

#include <optional>
#include <string_view>

#include "absl/strings/match.h"

namespace lockstep {

// Parses true or false, in any case. Any other text, even 1 or yes, gives
// nothing.
inline std::optional<bool> ParseBoolean(std::string_view text) {
  if (absl::EqualsIgnoreCase(text, "true")) return true;
  if (absl::EqualsIgnoreCase(text, "false")) return false;
  return std::nullopt;
}

}  // namespace lockstep
