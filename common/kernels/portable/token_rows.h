// Where the rows of a batch lie among their packed tokens.
#pragma once

#include <cstdint>

#include "common/base/id_floats.h"
#include "common/base/portable.h"

namespace lockstep {

// The tokens of all rows lie end to end, without padding.
struct TokenRows {
  int64_t rows = 0;
  int64_t length = 1;  // The most tokens in a row.
  int64_t count = 0;   // Of all rows together.
  // [rows + 1], as ids. They rise from 0 to `count`, by at most `length` each.
  const float* starts = nullptr;

  LOCKSTEP_PORTABLE int64_t Start(int64_t row) const {
    return EntryOf(starts[row], count + 1);
  }
  LOCKSTEP_PORTABLE int64_t Size(int64_t row) const {
    return Start(row + 1) - Start(row);
  }
};

}  // namespace lockstep
