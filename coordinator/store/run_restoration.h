// Restores one run from its checkpoint files and from whatever is left of its
// records. rebuild.h does this for each run of a state folder.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "coordinator/state/run_table.h"

namespace lockstep::coordinator {

// What the sound ones among a run's checkpoint files say.
struct FoundCheckpoints {
  std::vector<v1::Checkpoint> checkpoints;  // From old to new.
  v1::CheckpointInfo newest;
  std::vector<v1::EpochReport> history;  // The longest that any of them has.
};

// Skips files that are damaged, and fails if one cannot be read.
absl::StatusOr<FoundCheckpoints> ReadCheckpoints(
    const std::filesystem::path& folder, const std::vector<std::string>& files);

// Stands in for a run whose first record is lost. `found` must have a
// checkpoint.
StoredRun ResubmittedRun(RunId id, const FoundCheckpoints& found);

// Brings `run` up to date with its checkpoints, and stops it. No run starts by
// itself after a rebuild, because a lost record may have cancelled it.
void RestoreRun(const FoundCheckpoints& found, StoredRun& run);

// Appends the records that replay to `run`, which must be stopped. Those of its
// `files` that it does not list become unusable, and so stay until it is
// deleted.
void AddRecords(const StoredRun& run, const std::vector<std::string>& files,
                std::vector<v1::JournalRecord>& records);

}  // namespace lockstep::coordinator
