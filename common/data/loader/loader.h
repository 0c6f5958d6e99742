// The loader's entry point. It opens a worker's rows in one of three ways, as
// the plan says: in memory (memory_rows.h), streamed from the files
// (streamed_rows.h), or as windows of time series (window_rows.h).
// augmented_rows.h may stand in front of the first two.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>

#include "absl/status/statusor.h"
#include "common/data/columns/text_vectors.h"
#include "common/data/loader/lane_rows.h"
#include "common/data/storage/storage.h"

namespace lockstep {

struct ReadOptions {
  Storage::Options storage;
  // Streamed rows are kept on disk for later passes, up to this size.
  int64_t cache_bytes = 0;
  // For reading while the model waits, and while it trains.
  int threads = 1;
  int background_threads = 1;
  // Is asked only on the caller's thread, for as long as the rows exist.
  Interrupted interrupted = NeverInterrupted;
  // Must be set if the job has a pretrained encoder.
  std::shared_ptr<TextVectors> vectors;
  // While rows are read into memory, it is told the share that is done.
  std::function<void(double)> progress = [](double) {};
};

// The rows of the `held` lanes. The result keeps no reference to an argument.
// Fails if a file is not the one that was planned.
absl::StatusOr<std::unique_ptr<LaneRows>> OpenLaneRows(
    const DataConfig& config, const v1::Plan& plan, LaneRange held,
    PassCounts passes, const ReadOptions& options);

}  // namespace lockstep
