// The options, the clocks and the source of ids that all parts of the core
// share.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>

#include "absl/strings/str_format.h"
#include "absl/time/time.h"
#include "common/protocol/file_pieces.h"
#include "coordinator/state/effects.h"

namespace lockstep::coordinator {

// Who adds up gradients.
enum class Reduce { kAuto, kCoordinator, kWorkers };

struct CoreOptions {
  // The upper half of every id. It is random, so that a restarted coordinator
  // never reuses a generation, a lineage or a file name.
  uint32_t process_id = 0;
  // A worker that sends nothing for this long is taken for dead.
  absl::Duration silence_limit = absl::Seconds(10);
  // One whose work uses no CPU for this long is taken for stuck.
  absl::Duration stall_limit = absl::Seconds(60);
  // A run fails at this many setbacks without progress in between.
  int max_tries = 5;
  FilePacing files;
  // Gradients travel in smaller pieces than files, which are added while still
  // in the cache.
  int64_t sum_chunk_bytes = kChunkBytes / 2;
  // Whether every run is treated as if it had pinned its count of workers.
  bool all_workers = false;
  Reduce reduce = Reduce::kAuto;
  // The most runs that may be active, that is, neither paused nor ended.
  int max_queued = 1000;
  // A run is deleted this long after it has ended.
  absl::Duration expiry = absl::InfiniteDuration();
};

// Core owns the only one.
struct Context {
  explicit Context(const CoreOptions& options)
      : options(options), last_id(uint64_t{options.process_id} << 32) {}

  // Returns an id for a generation, a lineage or a file.
  uint64_t NewId() { return ++last_id; }

  // Returns a name that no other file of the state folder has had.
  std::string NewFileName(std::string_view prefix) {
    return absl::StrFormat("%s-%016x.safetensors", prefix, NewId());
  }

  // Adds a line to the run's incidents, which `lockstep inspect` shows.
  v1::Incident& RecordIncident(RunId run, const std::string& text,
                               Effects& effects) const {
    v1::Incident& incident = *effects.Record(run).mutable_incident();
    incident.set_unix_seconds(absl::ToUnixSeconds(now));
    incident.set_text(text);
    return incident;
  }

  // One call adds at most a second to the uptime, so that a coordinator that
  // was frozen, or whose clock was set, does not take all workers for dead.
  void SetTime(absl::Time time) {
    if (now != absl::Time())
      uptime += std::clamp(time - now, absl::ZeroDuration(), absl::Seconds(1));
    now = time;
  }

  const CoreOptions options;
  uint64_t last_id;
  // The time of day. It may jump, so it is used only to date things.
  absl::Time now;
  // The clock for timeouts.
  absl::Duration uptime;
};

}  // namespace lockstep::coordinator
