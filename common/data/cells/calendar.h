// Dates and times of day, as tables write them.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "proto/job.pb.h"

namespace lockstep {

inline constexpr int kSecondsPerDay = 86'400;

// How two parts of a moment become inputs with a deviation near 1.
struct FixedScaling {
  float offset;
  float scale;
};
inline constexpr FixedScaling kDayOfMonth = {16, 9};
inline constexpr FixedScaling kSecondOfDay = {43'200, 25'000};

// A gap has neither a day nor a second.
struct Timestamp {
  std::optional<int32_t> day;     // Since 1970-01-01.
  std::optional<int32_t> second;  // Of that day.
  double fraction = 0;            // Of a second.
  // Seconds ahead of UTC, if it came with a zone. The rest is then in UTC.
  std::optional<int32_t> offset;

  static Timestamp FromUnixSeconds(int64_t seconds);
  // From a spreadsheet's count of days. Nothing if that is out of range.
  static std::optional<Timestamp> FromSpreadsheet(double days);
  // Of one that is no gap.
  int64_t UnixSeconds() const {
    return int64_t{kSecondsPerDay} * day.value_or(0) + *second;
  }
  bool operator==(const Timestamp&) const = default;
};

// Reads the spellings that docs/data.md lists. Without an `order` it refuses
// those like 01/03/2026.
std::optional<Timestamp> ParseTimestamp(std::string_view text,
                                        std::optional<v1::DateOrder> order);

// Such as 18.00.00. Only its column shows whether 12.10.10 is one, or a date.
std::optional<Timestamp> ParseDottedTime(std::string_view text);

// Such as +01:00, -0500 or Z, in seconds ahead of UTC.
std::optional<int32_t> ParseOffset(std::string_view text);

// Whether it is one in any order, or is but for an end such as a zone's name.
bool StartsWithDate(std::string_view text);

// "day_first"
std::string OrderName(v1::DateOrder order);

}  // namespace lockstep
