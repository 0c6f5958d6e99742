// The large path: rows that are read from the files in every pass.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>

#include "absl/status/statusor.h"
#include "common/data/features/texts.h"
#include "common/data/loader/lane_rows.h"
#include "common/data/storage/storage.h"

namespace lockstep::worker {

struct ReadOptions {
  Storage::Options storage;
  // Decoded rows are kept for later passes until they take this much.
  int64_t cache_bytes = 0;
  int threads = 1;
  // Is asked only on the caller's thread, for as long as the rows exist.
  Interrupted interrupted = NeverInterrupted;
  // Set if the job has an encoder.
  std::shared_ptr<TextVectors> vectors;
  // Is told the share of the rows in memory that have been read.
  std::function<void(double)> progress = [](double) {};
};

// The `held` lanes' rows, in memory or streamed, as the plan says. Fails if a
// file is not the one that was planned.
absl::StatusOr<std::unique_ptr<LaneRows>> OpenLaneRows(
    const v1::JobSpec& job, const v1::Plan& plan, LaneRange held,
    const ReadOptions& options);

}  // namespace lockstep::worker
