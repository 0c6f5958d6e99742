#pragma once

#include <cstdint>

#include "absl/status/status.h"
#include "proto/worker.pb.h"

namespace lockstep::worker {

// ResourceExhausted if the order's lanes surely need more than `limit` bytes.
// It counts only the large parts, so it never refuses an order that would fit.
absl::Status CheckMemory(const v1::TrainOrder& order, int64_t limit);

}  // namespace lockstep::worker
