#include "coordinator/store/run_restoration.h"

#include <sys/stat.h>

#include <algorithm>
#include <random>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/time/clock.h"
#include "common/job/run_state.h"
#include "coordinator/checkpoints/stored_checkpoint.h"
#include "coordinator/state/run_commands.h"
#include "coordinator/store/checkpoint_files.h"
#include "glog/logging.h"

namespace lockstep::coordinator {
namespace {

namespace fs = std::filesystem;

uint64_t NewLineage() {
  std::random_device random;
  return std::uniform_int_distribution<uint64_t>(1)(random);
}

int64_t PositionOf(const v1::Checkpoint& checkpoint) {
  return Position(checkpoint.state().outcome());
}

int64_t ModifiedSeconds(const fs::path& path) {
  struct stat status = {};
  stat(path.c_str(), &status);
  return status.st_mtime;
}

void AdoptCheckpoints(const FoundCheckpoints& found, StoredRun& run) {
  if (found.checkpoints.empty()) return;
  if (!run.plan) run.plan = found.newest.plan();
  if (found.history.size() > run.history.size()) run.history = found.history;
  const auto among = [](const std::vector<v1::Checkpoint>& list,
                        const v1::Checkpoint& checkpoint) {
    return std::ranges::count(list, checkpoint.file(), &v1::Checkpoint::file) >
           0;
  };
  const v1::Checkpoint* const latest = run.LatestCheckpoint();
  if (!latest || PositionOf(*latest) < PositionOf(found.checkpoints.back())) {
    run.job = found.newest.job();
    run.stopped.reset();
    // Listed files that are gone were dropped in favour of the newer ones.
    std::erase_if(run.checkpoints, [&](const v1::Checkpoint& checkpoint) {
      return !among(found.checkpoints, checkpoint);
    });
  }
  for (const v1::Checkpoint& checkpoint : found.checkpoints) {
    if (!among(run.checkpoints, checkpoint) &&
        checkpoint.state().outcome().epochs() <= std::ssize(run.history))
      run.checkpoints.push_back(checkpoint);
  }
  std::ranges::stable_sort(run.checkpoints, {}, PositionOf);
}

void StopIfActive(StoredRun& run) {
  if (run.stopped) return;
  v1::Stopped& stopped = run.stopped.emplace();
  const v1::Checkpoint* const latest = run.LatestCheckpoint();
  if (latest && IsFinal(latest->state().outcome(), run.job)) {
    stopped.set_state(v1::RUN_STATE_SUCCEEDED);
  } else if (!latest && LacksItsStart(run)) {
    stopped.set_state(v1::RUN_STATE_FAILED);
    stopped.set_reason(kStartIsLost);
  } else {
    stopped.set_state(v1::RUN_STATE_PAUSED);
    stopped.set_reason("the journal was rebuilt; resume the run to go on");
  }
  // --expire-days counts from this, and must not take what was just rescued.
  stopped.set_unix_seconds(absl::ToUnixSeconds(absl::Now()));
}

}  // namespace

absl::StatusOr<FoundCheckpoints> ReadCheckpoints(
    const fs::path& folder, const std::vector<std::string>& files) {
  FoundCheckpoints found;
  int64_t furthest = -1;
  for (const std::string& file : files) {
    ABSL_ASSIGN_OR_RETURN(const FileSource source,
                          CheckpointFiles(folder).Open(file));
    ABSL_ASSIGN_OR_RETURN(const FileData survey, ReadFor({}, source));
    absl::StatusOr<CheckpointContents> contents = ReadContents(source);
    if (!contents.ok()) continue;
    v1::Checkpoint& checkpoint = found.checkpoints.emplace_back();
    checkpoint.set_file(file);
    checkpoint.set_bytes(survey.file_size);
    checkpoint.set_checksum(survey.checksum);
    checkpoint.set_unix_seconds(ModifiedSeconds(folder / file));
    *checkpoint.mutable_state() = contents->state;
    const auto& history = contents->info.progress().history();
    if (history.size() > std::ssize(found.history))
      found.history.assign(history.begin(), history.end());
    if (PositionOf(checkpoint) <= furthest) continue;
    furthest = PositionOf(checkpoint);
    found.newest = std::move(contents->info);
  }
  std::ranges::sort(found.checkpoints, {}, PositionOf);
  return found;
}

StoredRun ResubmittedRun(RunId id, const FoundCheckpoints& found) {
  CHECK(!found.checkpoints.empty());
  StoredRun run = {.id = id, .job = found.newest.job()};
  run.submitted.set_lineage(NewLineage());
  run.submitted.set_unix_seconds(found.checkpoints.front().unix_seconds());
  *run.submitted.mutable_request()->mutable_job() = run.job;
  return run;
}

void RestoreRun(const FoundCheckpoints& found, StoredRun& run) {
  AdoptCheckpoints(found, run);
  StopIfActive(run);
}

void AddRecords(const StoredRun& run, const std::vector<std::string>& files,
                std::vector<v1::JournalRecord>& records) {
  CHECK(!run.active());
  const auto add = [&]() -> v1::JournalRecord& {
    records.emplace_back().set_run(run.id);
    return records.back();
  };
  AddRecordsOf(run, records);
  add().set_rewound(NewLineage());
  for (const std::string& file : files) {
    if (std::ranges::count(run.checkpoints, file, &v1::Checkpoint::file) > 0)
      continue;
    add().mutable_saved()->set_file(file);
    add().set_unusable(file);
  }
}

}  // namespace lockstep::coordinator
