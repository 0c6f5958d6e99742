// The shape of a packed row. The data code writes such rows and a network's
// first layer may read them, so it stands here, below both.
#pragma once

#include <cstdint>

namespace lockstep {

// One part of a packed row: `plain` ordinary values, and then, unless `one_hot`
// is 0, a one-hot vector of that width. The vector is stored as one float, its
// index, which is -1 for all zeros.
struct PackedSegment {
  int64_t plain = 0;
  int64_t one_hot = 0;

  int64_t packed_width() const { return plain + (one_hot > 0 ? 1 : 0); }
};

}  // namespace lockstep
