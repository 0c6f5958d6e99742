// Reads a list that was written into one cell of a CSV file, as pandas, NumPy
// and JSON write them: ['a', 'b'], ['a' 'b'], ["a","b"] or [1, 2].
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace lockstep {

// The list's items, with "" for None, null and nan. Returns nothing unless the
// text is a list of quoted strings and numbers, so [deleted] is none.
std::optional<std::vector<std::string>> ParseListText(std::string_view text);

// Whether it starts as a list of strings does.
inline bool StartsListOfStrings(std::string_view text) {
  return text.starts_with("['") || text.starts_with("[\"");
}

}  // namespace lockstep
