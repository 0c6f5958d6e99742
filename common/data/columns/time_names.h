// Guesses from a column's name whether its plain numbers are dates or times.
// The guesses lead only to notes and checks, never to another encoding.
#pragma once

#include <optional>
#include <string_view>

namespace lockstep {

// Whether the name has a word such as "date", "week" or "born" in it.
bool NameSuggestsDates(std::string_view column);

// If the name says that the column tells when a row happened, returns the least
// number that could be such a time. A smaller one proves the guess wrong.
std::optional<double> LeastTimeForName(std::string_view column);

}  // namespace lockstep
