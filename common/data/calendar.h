// Dates and times of day, as tables write them.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "proto/job.pb.h"

namespace lockstep {

inline constexpr int kSecondsPerDay = 86'400;

// A gap has neither part.
struct Moment {
  std::optional<int32_t> day;     // Since 1970-01-01.
  std::optional<int32_t> second;  // Of that day.

  static Moment FromUnixSeconds(int64_t seconds);
  bool operator==(const Moment&) const = default;
};

// Reads 2026-03-01, 2026/3/1, 1 Mar 2026 and March 1, 2026, and with an `order`
// also 01/03/2026 or 1-3-26. A time such as 14:05:09.5 or 2:05 PM may follow or
// stand alone. A date with an offset from UTC is turned to UTC.
std::optional<Moment> ParseMoment(std::string_view text,
                                  std::optional<v1::DateOrder> order);

// "day_first"
std::string OrderName(v1::DateOrder order);

}  // namespace lockstep
