// How an id, the number of a row in a table, travels among a graph's floats.
//
// Up to 2^24 it is the float of that value. Beyond, floats leave out whole
// numbers, so each further id is simply the next larger float.
#pragma once

#include <cstdint>
#include <cstring>

#include "common/base/portable.h"

namespace lockstep {

inline constexpr int64_t kPlainIds = int64_t{1} << 24;
inline constexpr uint32_t kBitsOfPlainIds = 0x4b800000;
// The most rows in a table. A few more would fit below infinity.
inline constexpr int64_t kMaxTableRows = 800'000'000;

LOCKSTEP_PORTABLE float FloatOfId(int64_t id) {
  if (id <= kPlainIds) return static_cast<float>(id);
  const auto bits = static_cast<uint32_t>(kBitsOfPlainIds + (id - kPlainIds));
  float value = 0;
  memcpy(&value, &bits, sizeof(value));
  return value;
}

// An id that is outside the table counts as `otherwise`.
LOCKSTEP_PORTABLE int64_t EntryOf(float id, int64_t entries,
                                  int64_t otherwise = 0) {
  if (!(id >= 0)) return otherwise;
  uint32_t bits = 0;
  memcpy(&bits, &id, sizeof(bits));
  const int64_t entry = id < static_cast<float>(kPlainIds)
                            ? static_cast<int64_t>(id)
                            : kPlainIds + (bits - kBitsOfPlainIds);
  return entry < entries ? entry : otherwise;
}

}  // namespace lockstep
