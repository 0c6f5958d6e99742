#pragma once

#include <cstdint>
#include <string>

#include "absl/time/time.h"
#include "common/protocol/protocol.h"
#include "coordinator/state/effects.h"

namespace lockstep::coordinator {

// Who adds up gradients.
enum class Reduce { kAuto, kCoordinator, kWorkers };

struct CoreOptions {
  // Random, so that no two coordinators share an id.
  uint32_t process_id = 0;
  // A worker that sends nothing for this long is taken for dead.
  absl::Duration silence_limit = absl::Seconds(10);
  // One whose work uses no CPU for this long is taken for stuck.
  absl::Duration stall_limit = absl::Seconds(60);
  // A run fails at this many setbacks without progress in between.
  int max_tries = 5;
  int64_t chunk_bytes = kChunkBytes;
  // A gradient's chunks are small enough to follow each other through a cache.
  int64_t sum_chunk_bytes = kChunkBytes / 2;
  // Whether every run is treated as if it had pinned its count of workers.
  bool all_workers = false;
  Reduce reduce = Reduce::kAuto;
  // Of the runs that are neither paused nor ended.
  int max_queued = 1000;
  // A run is deleted this long after it has ended.
  absl::Duration expiry = absl::InfiniteDuration();
};

// What the parts of the core share.
struct Context {
  explicit Context(const CoreOptions& options)
      : options(options), last_id(uint64_t{options.process_id} << 32) {}

  // For generations, lineages and files.
  uint64_t NewId() { return ++last_id; }

  void Log(RunId run, const std::string& text, Effects& effects) const {
    v1::Incident& incident = *effects.Record(run).mutable_incident();
    incident.set_unix_seconds(absl::ToUnixSeconds(now));
    incident.set_text(text);
  }

  const CoreOptions options;
  uint64_t last_id;
  // The time of day, for records alone.
  absl::Time now;
  // For timeouts. It stands still while the coordinator itself is frozen.
  absl::Duration uptime;
};

}  // namespace lockstep::coordinator
