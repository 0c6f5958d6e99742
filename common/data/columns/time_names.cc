#include "common/data/columns/time_names.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/match.h"

namespace lockstep {
namespace {

// A "time_left" may count down, so most names need numbers that are as large as
// a spreadsheet's date, or as 19000101 and Unix times.
constexpr double kAnyTime = -INFINITY;
constexpr double kSpreadsheetDay = 30'000;
constexpr double kDateInDigits = 19'000'101;
constexpr double kNoTime = INFINITY;

struct TimeWord {
  std::string_view word;
  // For NameSuggestsDates(), as a part of the name.
  bool suggests_dates = true;
  // For LeastTimeForName(), as the whole name and as a part of it.
  double least_as_name = kNoTime;
  double least_as_part = kNoTime;
};

constexpr TimeWord kTimeWords[] = {
    {"date", true, kAnyTime, kSpreadsheetDay},
    {"datetime", true, kAnyTime},
    {"timestamp", true, kAnyTime},
    {"year", false, kAnyTime},
    {"day", true, kSpreadsheetDay},
    {"time", true, kDateInDigits, kDateInDigits},
    {"ts", false, kDateInDigits},
    {"datum"},
    {"fecha"},
    {"week"},
    {"month"},
    {"created"},
    {"updated"},
    {"born"},
    {"birth"},
    {"dob"},
};

}  // namespace

bool NameSuggestsDates(std::string_view column) {
  return std::ranges::any_of(kTimeWords, [&](const TimeWord& each) {
    return each.suggests_dates &&
           absl::StrContainsIgnoreCase(column, each.word);
  });
}

std::optional<double> LeastTimeForName(std::string_view column) {
  double least = kNoTime;
  for (const TimeWord& each : kTimeWords) {
    if (!absl::StrContainsIgnoreCase(column, each.word)) continue;
    least =
        std::min(least, column.size() == each.word.size() ? each.least_as_name
                                                          : each.least_as_part);
  }
  return least == kNoTime ? std::nullopt : std::optional(least);
}

}  // namespace lockstep
