// Dates and times of day, as tables write them.
#pragma once

#include <cstdint>
#include <optional>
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

// A gap has neither part.
struct Moment {
  std::optional<int32_t> day;     // Since 1970-01-01.
  std::optional<int32_t> second;  // Of that day.
  double fraction = 0;            // Of a second. Only Batch sets it.

  static Moment FromUnixSeconds(int64_t seconds);
  bool operator==(const Moment&) const = default;
};

// Reads the spellings that docs/data.md lists. Without an `order` it refuses
// those like 01/03/2026. A date with an offset from UTC is turned to UTC.
std::optional<Moment> ParseMoment(std::string_view text,
                                  std::optional<v1::DateOrder> order);

// Whether it is one in any order, or is but for an end such as a zone's name.
bool StartsWithDate(std::string_view text);

// "day_first"
std::string OrderName(v1::DateOrder order);

}  // namespace lockstep
