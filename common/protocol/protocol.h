// What both ends of proto/worker.proto must agree on.
#pragma once

#include <cstdint>

namespace lockstep {

inline constexpr int kProtocolVersion = 1;

// Files travel in pieces of this size.
inline constexpr int64_t kChunkBytes = 1 << 20;

}  // namespace lockstep
