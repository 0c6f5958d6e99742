// A date, a time of day, or both: what date_parser.h makes of a text, and what
// Parquet's date and time types are converted to.
#pragma once

#include <cstdint>
#include <optional>

namespace lockstep {

inline constexpr int kSecondsPerDay = 86'400;

// A date has both a day and a second, which may be 0. A time of day has only a
// second, and a missing value has neither.
struct Timestamp {
  std::optional<int32_t> day;     // Since 1970-01-01.
  std::optional<int32_t> second;  // Since midnight.
  double fraction = 0;            // Of a second.
  // The seconds by which its zone is ahead of UTC, if it came with a zone. The
  // other fields are then in UTC.
  std::optional<int32_t> offset;

  static Timestamp FromUnixSeconds(int64_t seconds);
  // Converts a spreadsheet's count of days, unless that is out of range.
  static std::optional<Timestamp> FromSpreadsheet(double days);

  // It must not be a missing value.
  int64_t UnixSeconds() const {
    return int64_t{kSecondsPerDay} * day.value_or(0) + *second;
  }
  bool operator==(const Timestamp&) const = default;
};

// Two parts of a timestamp have a known range, so they are scaled without any
// statistics: (value - offset) / scale has a standard deviation near 1.
struct FixedScaling {
  float offset;
  float scale;
};
inline constexpr FixedScaling kDayOfMonth = {16, 9};
inline constexpr FixedScaling kSecondOfDay = {43'200, 25'000};

}  // namespace lockstep
