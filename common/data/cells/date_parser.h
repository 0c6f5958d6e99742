// Parses dates and times of day from text, in the spellings that docs/data.md
// lists. Batch::Timestamps() calls it for each cell of a date column.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "common/data/cells/timestamp.h"
#include "proto/job.pb.h"

namespace lockstep {

// Parses a date, a time of day, or both. Without an `order`, it refuses a date
// such as 01/03/2026, which could be in January or in March.
std::optional<Timestamp> ParseTimestamp(std::string_view text,
                                        std::optional<v1::DateOrder> order);

// Parses a time such as 18.00.00. ParseTimestamp() does not, because only the
// rest of its column shows whether 12.10.10 is a time or a date.
std::optional<Timestamp> ParseDottedTime(std::string_view text);

// Parses a zone such as +01:00, -0500 or Z, to the seconds ahead of UTC.
std::optional<int32_t> ParseOffset(std::string_view text);

// Whether the text is a date or a time in any order, or would be one without an
// ending that the parser does not know, such as the name of a zone.
bool StartsWithDate(std::string_view text);

// The order as a job writes it, such as "day_first".
std::string OrderName(v1::DateOrder order);

}  // namespace lockstep
