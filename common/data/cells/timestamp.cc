#include "common/data/cells/timestamp.h"

#include <cmath>

namespace lockstep {

Timestamp Timestamp::FromUnixSeconds(int64_t seconds) {
  const int64_t second =
      (seconds % kSecondsPerDay + kSecondsPerDay) % kSecondsPerDay;
  return {seconds / kSecondsPerDay - (seconds % kSecondsPerDay < 0 ? 1 : 0),
          second};
}

std::optional<Timestamp> Timestamp::FromSpreadsheet(double days) {
  // Spreadsheets disagree before March 1900, and end with the year 9999.
  if (days < 61 || days >= 2'958'466) return std::nullopt;
  constexpr int kDaysBefore1970 = 25'569;
  return FromUnixSeconds(
      std::llround((days - kDaysBefore1970) * kSecondsPerDay));
}

}  // namespace lockstep
