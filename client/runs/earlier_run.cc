#include "client/runs/earlier_run.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <iostream>
#include <string>
#include <vector>

#include "absl/status/status_macros.h"
#include "common/base/digest.h"
#include "common/base/messages.h"
#include "common/data/pieces/job_files.h"
#include "common/data/scan/piece_check.h"
#include "common/data/storage/fingerprint.h"
#include "common/formats/checkpoint_file.h"
#include "common/job/job_rules.h"
#include "common/job/run_state.h"
#include "common/os/allowance.h"
#include "common/os/signals.h"
#include "google/protobuf/util/message_differencer.h"

namespace lockstep::client {
namespace {

constexpr std::string_view kUnchecked =
    "a large file may have been written again";

// Only a checkpoint has the checksums that take the place of their hashes.
absl::StatusOr<std::string> CheckLargeFiles(const CoordinatorClient& client,
                                            const v1::JobSpec& job,
                                            const v1::Run& run) {
  const absl::StatusOr<Checkpoint> checkpoint =
      DecodeCheckpoint(client.Fetch(run, /*epoch=*/0).value_or(""));
  if (!checkpoint.ok()) return std::string(kUnchecked);
  std::cerr << "checking that the data of " << run.id() << " is unchanged\n";
  std::atomic<bool> stopped = false;
  const absl::Status checked =
      CheckPieces(Storage(), job, checkpoint->plan, UsableCores(), [&] {
        if (WaitForStopSignal(absl::ZeroDuration())) stopped = true;
        return stopped.load();
      });
  if (stopped) return absl::AbortedError("interrupted");
  ABSL_RETURN_IF_ERROR(checked);
  return "";
}

// A new commit may change nothing but a model's card.
bool IsSameEncoder(v1::Encoder a, v1::Encoder b) {
  a.clear_commit();
  b.clear_commit();
  return google::protobuf::util::MessageDifferencer::Equals(a, b);
}

// Why `run` does not do, or nothing if it does.
absl::StatusOr<std::string> Objection(const CoordinatorClient& client,
                                      const v1::Run& run,
                                      const Submission& submission) {
  const v1::JobSpec& job = submission.request.job();
  if (!IsSameTraining(run.job(), job)) return "the job has been edited";
  if (run.uploaded()) return "its data was uploaded";
  if (!submission.file.empty() &&
      Digest(submission.file) != run.start_checksum())
    return "it started from another file";
  if (!IsSameEncoder(run.encoder(), submission.request.upload().encoder()))
    return "its encoder's files have changed";
  if (run.state() == v1::RUN_STATE_CANCELLED) return "it was cancelled";
  const bool stopped_in_time =
      run.outcome().stopped_early() && run.outcome().epochs() <= job.epochs();
  if (job.epochs() < run.target_epochs() && !stopped_in_time)
    return "it has more epochs";
  if (!run.has_train_files()) {
    return run.state() == v1::RUN_STATE_FAILED ? "it failed before training"
                                               : "";
  }

  const bool finished =
      run.state() == v1::RUN_STATE_SUCCEEDED && IsFinal(run.outcome(), job);
  absl::StatusOr<std::string> difference = CheckData(client, job, run);
  // A run that goes on checks each piece as it reads it.
  if (difference.ok())
    return *difference == kUnchecked && !finished ? "" : *difference;
  if (!absl::IsInvalidArgument(difference.status())) return difference;
  const bool same_paths = std::ranges::equal(
      AllDataPaths(job.data()), AllDataPaths(run.job().data()),
      [](const DataPaths& a, const DataPaths& b) {
        return std::ranges::equal(a.paths, b.paths);
      });
  if (!same_paths || finished || !run.has_outcome()) return "the data differs";
  return BadInput(
      "cannot go on with %s: %s\nPut the data back, or start a new run with "
      "--fresh",
      run.id(), difference.status().message());
}

}  // namespace

absl::StatusOr<std::string> CheckData(const CoordinatorClient& client,
                                      const v1::JobSpec& job,
                                      const v1::Run& run) {
  if (!run.has_train_files()) return "";
  ABSL_ASSIGN_OR_RETURN(const JobFiles listed,
                        ListJobFiles(Storage(), job.data()));
  const std::array planned = {&run.train_files(), &run.validation_files(),
                              &run.train_label_files(),
                              &run.validation_label_files()};
  std::string difference;
  bool suspect = false;
  for (size_t set = 0; set < planned.size(); ++set) {
    ABSL_ASSIGN_OR_RETURN(const v1::DataFiles located,
                          LocateFiles(Storage(), listed.sets[set],
                                      *planned[set], NeverInterrupted));
    for (int i = 0; i < located.files_size(); ++i) {
      if (located.files(i).path() != listed.sets[set][i].path())
        difference = "the files are in another order";
      suspect |= MayHaveChanged(planned[set]->files(i), located.files(i));
    }
  }
  if (!suspect || !difference.empty()) return difference;
  return CheckLargeFiles(client, job, run);
}

absl::StatusOr<std::optional<v1::Run>> FindEarlierRun(
    const CoordinatorClient& client, const Submission& submission) {
  const v1::JobSpec& job = submission.request.job();
  ABSL_ASSIGN_OR_RETURN(const v1::RunList list, client.List());
  // The newest first, but those with just these epochs before all others.
  std::vector<v1::Run> named(list.runs().rbegin(), list.runs().rend());
  std::erase_if(named,
                [&](const v1::Run& run) { return run.name() != job.name(); });
  std::ranges::stable_partition(named, [&](const v1::Run& run) {
    return run.target_epochs() == job.epochs();
  });

  std::string notice;
  absl::Status refusal;
  for (const v1::Run& listed : named) {
    ABSL_ASSIGN_OR_RETURN(v1::Run run, client.Inspect(listed.id()));
    const absl::StatusOr<std::string> objection =
        Objection(client, run, submission);
    if (objection.ok() && objection->empty()) return run;
    if (absl::IsAborted(objection.status())) return objection.status();
    // An old run on old data must not stand in the way of the runs after it.
    if (notice.empty()) refusal.Update(objection.status());
    if (notice.empty() && objection.ok()) {
      notice =
          absl::StrFormat("starting a new run, and keeping %s as it is: %s\n",
                          run.id(), *objection);
    }
  }
  ABSL_RETURN_IF_ERROR(refusal);
  std::cerr << notice;
  return std::nullopt;
}

}  // namespace lockstep::client
