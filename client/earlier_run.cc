#include "client/earlier_run.h"

#include <algorithm>
#include <iostream>
#include <string>
#include <vector>

#include "absl/status/status_macros.h"
#include "common/data/file_list.h"
#include "common/job/job_rules.h"
#include "common/job/run_state.h"
#include "common/model/planner.h"
#include "common/nn/digest.h"
#include "common/text/messages.h"

namespace lockstep::client {
namespace {

absl::StatusOr<bool> LocateInOrder(
    const google::protobuf::RepeatedPtrField<std::string>& paths,
    const v1::DataFiles& planned) {
  ABSL_ASSIGN_OR_RETURN(const std::vector<std::string> located,
                        LocateFiles(paths, planned));
  ABSL_ASSIGN_OR_RETURN(const std::vector<std::string> listed,
                        ListDataFiles(std::vector(paths.begin(), paths.end())));
  return located == listed;
}

// Why `run` does not do, or nothing if it does.
absl::StatusOr<std::string> Objection(const v1::Run& run,
                                      const Submission& submission) {
  const v1::JobSpec& job = submission.request.job();
  if (!IsSameTraining(run.job(), job)) return "the job has been edited";
  if (!submission.file.empty() &&
      Digest(submission.file) != run.start_checksum())
    return "it started from another file";
  if (run.state() == v1::RUN_STATE_CANCELLED) return "it was cancelled";
  const bool stopped_in_time =
      run.outcome().stopped_early() && run.outcome().epochs() <= job.epochs();
  if (job.epochs() < run.target_epochs() && !stopped_in_time)
    return "it has more epochs";
  if (!run.has_train_files()) {
    return run.state() == v1::RUN_STATE_FAILED ? "it failed before training"
                                               : "";
  }

  const absl::StatusOr<bool> in_order = CheckData(job.data(), run);
  if (in_order.ok()) return *in_order ? "" : "the files are in another order";
  const bool same_paths =
      std::ranges::equal(job.data().train(), run.job().data().train()) &&
      std::ranges::equal(job.data().validation(),
                         run.job().data().validation());
  const bool finished =
      run.state() == v1::RUN_STATE_SUCCEEDED && IsFinal(run.outcome(), job);
  if (!same_paths || finished || !run.has_outcome()) return "the data differs";
  return BadInput(
      "cannot go on with %s: %s\nPut the data back, or start a new run with "
      "--fresh",
      run.id(), in_order.status().message());
}

}  // namespace

absl::StatusOr<bool> CheckData(const v1::DataSpec& data, const v1::Run& run) {
  if (!run.has_train_files()) return true;
  ABSL_ASSIGN_OR_RETURN(const bool train,
                        LocateInOrder(data.train(), run.train_files()));
  ABSL_ASSIGN_OR_RETURN(
      const bool validation,
      LocateInOrder(data.validation(), run.validation_files()));
  return train && validation;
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
    const absl::StatusOr<std::string> objection = Objection(run, submission);
    if (objection.ok() && objection->empty()) return run;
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
