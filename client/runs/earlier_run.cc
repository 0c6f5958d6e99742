#include "client/runs/earlier_run.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <iostream>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status_macros.h"
#include "common/base/digest.h"
#include "common/base/messages.h"
#include "common/data/pieces/job_files.h"
#include "common/data/scan/piece_check.h"
#include "common/data/spec/image_options.h"
#include "common/data/storage/fingerprint.h"
#include "common/formats/checkpoint_file.h"
#include "common/job/data_needs.h"
#include "common/job/job_rules.h"
#include "common/job/run_state.h"
#include "common/os/resource_limits.h"
#include "common/os/signals.h"
#include "google/protobuf/util/message_differencer.h"

namespace lockstep::client {
namespace {

// How the files under a job's paths compare with those that a run has read.
enum class DataMatch {
  kSame,
  // The same files, but a new run would read them in another order.
  kReordered,
  // A large file may have been edited, and no checkpoint is there to tell.
  kUnverified,
};

// A large file is not hashed as a whole. Its pieces have checksums instead, and
// only a checkpoint holds those.
absl::StatusOr<DataMatch> CheckLargeFiles(const CoordinatorClient& client,
                                          const v1::JobSpec& job,
                                          const v1::Run& run) {
  const absl::StatusOr<Checkpoint> checkpoint =
      DecodeCheckpoint(client.Fetch(run, /*epoch=*/0).value_or(SharedBytes()));
  if (!checkpoint.ok()) return DataMatch::kUnverified;
  std::cerr << "checking that the data of " << run.id() << " is unchanged\n";
  std::atomic<bool> stopped = false;
  const absl::Status checked = CheckPieces(
      Storage(), DataConfigOf(job), checkpoint->plan, UsableCores(), [&] {
        if (WaitForStopSignal(absl::ZeroDuration())) stopped = true;
        return stopped.load();
      });
  if (stopped) return absl::AbortedError("interrupted");
  ABSL_RETURN_IF_ERROR(checked);
  return DataMatch::kSame;
}

// Fails as CheckDataUnchanged() does.
absl::StatusOr<DataMatch> CompareData(const CoordinatorClient& client,
                                      const v1::JobSpec& job,
                                      const v1::Run& run) {
  if (!run.has_train_files()) return DataMatch::kSame;
  ABSL_ASSIGN_OR_RETURN(const JobFiles listed,
                        ListJobFiles(Storage(), DataConfigOf(job)));
  const std::array planned = {&run.train_files(), &run.validation_files(),
                              &run.train_label_files(),
                              &run.validation_label_files()};
  bool reordered = false;
  // No fingerprint covers the bytes of images that are files of their own.
  bool suspect = HasImages(job.data());
  for (size_t set = 0; set < planned.size(); ++set) {
    ABSL_ASSIGN_OR_RETURN(const v1::DataFiles located,
                          LocateFiles(Storage(), listed.sets[set],
                                      *planned[set], NeverInterrupted));
    for (int i = 0; i < located.files_size(); ++i) {
      reordered |= located.files(i).path() != listed.sets[set][i].path();
      suspect |= MayHaveChanged(planned[set]->files(i), located.files(i));
    }
  }
  if (reordered) return DataMatch::kReordered;
  if (!suspect) return DataMatch::kSame;
  return CheckLargeFiles(client, job, run);
}

// Ignores the hub's commit, since a new one may change only the model's card.
bool IsSameEncoder(v1::Encoder a, v1::Encoder b) {
  a.clear_commit();
  b.clear_commit();
  return google::protobuf::util::MessageDifferencer::Equals(a, b);
}

bool HaveSameSchemas(const v1::JobSpec& a, const v1::JobSpec& b) {
  return std::ranges::equal(a.data().snapshots(), b.data().snapshots(), {},
                            &v1::TableSnapshot::schema,
                            &v1::TableSnapshot::schema);
}

// Why a run cannot be reused, in words for the user. Empty if it can be.
using Objection = std::optional<std::string_view>;

bool IsFinished(const v1::Run& run, const v1::JobSpec& job) {
  return run.state() == v1::RUN_STATE_SUCCEEDED && IsFinal(run.outcome(), job);
}

absl::StatusOr<Objection> DataObjection(const CoordinatorClient& client,
                                        const v1::JobSpec& job,
                                        const v1::Run& run) {
  const bool finished = IsFinished(run, job);
  const absl::StatusOr<DataMatch> match =
      CompareData(client, JobToResume(job, run), run);
  if (match.ok()) {
    switch (*match) {
      case DataMatch::kSame:
        if (HaveSameSchemas(JobToResume(job, run), run.job()))
          return std::nullopt;
        return "the table's columns have changed";
      case DataMatch::kReordered:
        return "the files are in another order";
      case DataMatch::kUnverified:
        // A run that goes on checks each piece as it reads it.
        if (!finished) return std::nullopt;
        return HasImages(job.data())
                   ? "an image may have been written again"
                   : "a large file may have been written again";
    }
  }
  if (!absl::IsInvalidArgument(match.status())) return match.status();
  const bool same_paths = std::ranges::equal(
      AllDataPaths(job.data()), AllDataPaths(run.job().data()),
      [](const DataPaths& a, const DataPaths& b) {
        return std::ranges::equal(a.paths, b.paths);
      });
  if (!same_paths || finished || !run.has_outcome()) return "the data differs";
  return BadInput(
      "cannot go on with %s: %s\nPut the data back, or start a new run with "
      "--fresh",
      run.id(), match.status().message());
}

absl::StatusOr<Objection> FindObjection(const CoordinatorClient& client,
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
  if (run.has_train_files()) return DataObjection(client, job, run);
  if (run.state() == v1::RUN_STATE_FAILED) return "it failed before training";
  return std::nullopt;
}

}  // namespace

v1::JobSpec JobToResume(v1::JobSpec job, const v1::Run& run) {
  const auto& begun = run.job().data().snapshots();
  if (IsFinished(run, job) || !run.has_train_files()) return job;
  auto& own = *job.mutable_data()->mutable_snapshots();
  for (const v1::TableSnapshot& kept : begun) {
    const auto names_it = [&](const DataPaths& set) {
      return std::ranges::count(set.paths, kept.path()) > 0;
    };
    if (std::ranges::none_of(AllDataPaths(job.data()), names_it)) continue;
    const auto newest =
        std::ranges::find(own, kept.path(), &v1::TableSnapshot::path);
    (newest == own.end() ? *own.Add() : *newest) = kept;
  }
  return job;
}

absl::Status CheckDataUnchanged(const CoordinatorClient& client,
                                const v1::JobSpec& job, const v1::Run& run) {
  return CompareData(client, job, run).status();
}

absl::StatusOr<std::optional<v1::Run>> FindEarlierRun(
    const CoordinatorClient& client, const Submission& submission) {
  const v1::JobSpec& job = submission.request.job();
  ABSL_ASSIGN_OR_RETURN(const v1::RunList list, client.List());
  // Runs with exactly the job's epochs come first, and among them the newest.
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
    const absl::StatusOr<Objection> objection =
        FindObjection(client, run, submission);
    if (objection.ok() && !objection->has_value()) return run;
    if (absl::IsAborted(objection.status())) return objection.status();
    // Only an error that comes before any objection counts, so that an old run
    // on old data cannot block the runs that came after it.
    if (notice.empty()) refusal.Update(objection.status());
    if (notice.empty() && objection.ok()) {
      notice =
          absl::StrFormat("starting a new run, and keeping %s as it is: %s\n",
                          run.id(), **objection);
    }
  }
  ABSL_RETURN_IF_ERROR(refusal);
  std::cerr << notice;
  return std::nullopt;
}

}  // namespace lockstep::client
