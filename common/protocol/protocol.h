// The constants that a coordinator and its workers must agree on. The protocol
// itself is explained in proto/worker.proto.
#pragma once

#include <cstdint>

namespace lockstep {

// A coordinator refuses a worker whose Hello has another version.
inline constexpr int kProtocolVersion = 3;

// Files travel in pieces of this size, well under gRPC's limit of 4 MiB.
inline constexpr int64_t kChunkBytes = 1 << 20;

}  // namespace lockstep
