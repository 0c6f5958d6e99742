#include "coordinator/run_table.h"

#include <ranges>

#include "absl/strings/str_cat.h"
#include "common/job/job_rules.h"
#include "common/text/messages.h"

namespace lockstep::coordinator {
namespace {

void DescribePlan(const v1::JobSpec& job, const v1::Plan& plan, v1::Run& view) {
  view.set_rows(plan.train_rows());
  view.set_validation_rows(plan.validation_rows());
  view.set_unlabelled_rows(plan.train().unlabelled_rows() +
                           plan.validation().unlabelled_rows());
  view.set_weight_count(plan.weight_count());
  view.set_lanes(plan.lanes());
  view.set_steps_per_epoch(StepsPerEpoch(job, plan.train_rows()));
  view.set_rows_per_step(static_cast<double>(plan.train_rows()) /
                         StepsPerPass(job, plan.train_rows()));
}

void DescribeHistory(const std::vector<v1::EpochReport>& history,
                     v1::Run& view) {
  double rows = 0;
  double seconds = 0;
  for (const v1::EpochReport& epoch :
       history | std::views::reverse | std::views::take(100)) {
    rows += epoch.rows();
    seconds += epoch.seconds();
  }
  view.set_rows_per_second(seconds > 0 ? rows / seconds : 0);
  view.set_epochs(history.back().epoch());
  view.set_steps(history.back().steps());
  *view.mutable_metrics() = history.back().metrics();
}

}  // namespace

std::string RunName(RunId id) { return absl::StrCat("run-", id); }

v1::Run Describe(const StoredRun& run) {
  v1::Run view;
  view.set_id(RunName(run.id));
  view.set_name(run.job().name());
  view.set_submitted_unix_seconds(run.submitted.unix_seconds());
  view.set_target_epochs(run.job().epochs());
  if (run.plan) DescribePlan(run.job(), *run.plan, view);
  if (!run.history.empty()) DescribeHistory(run.history, view);
  if (!run.ended) return view;
  view.set_state(run.ended->state());
  view.set_reason(run.ended->reason());
  view.set_bad_input(run.ended->bad_input());
  *view.mutable_workers() = run.ended->workers();
  if (run.ended->has_outcome()) {
    *view.mutable_outcome() = run.ended->outcome();
    *view.mutable_metrics() = run.ended->outcome().metrics();
  }
  return view;
}

absl::Status RunTable::Apply(const v1::JournalRecord& record) {
  if (record.has_submitted() && record.run() == NextId()) {
    runs_[record.run()] = {.id = record.run(), .submitted = record.submitted()};
    return absl::OkStatus();
  }
  if (const auto found = runs_.find(record.run());
      found != runs_.end() && !found->second.ended) {
    StoredRun& run = found->second;
    if (record.has_planned() && !run.plan) {
      run.plan = record.planned();
      return absl::OkStatus();
    }
    if (record.has_epoch() &&
        record.epoch().epoch() == std::ssize(run.history) + 1) {
      run.history.push_back(record.epoch());
      return absl::OkStatus();
    }
    if (record.has_ended()) {
      run.ended = record.ended();
      return absl::OkStatus();
    }
  }
  return absl::DataLossError(absl::StrCat(
      "a journal record of ", RunName(record.run()), " is out of sequence"));
}

absl::StatusOr<const StoredRun*> RunTable::Find(std::string_view name) const {
  std::vector<std::string> ids;
  const StoredRun* named = nullptr;
  for (const auto& [id, run] : runs_) {
    ids.push_back(RunName(id));
    if (ids.back() == name) return &run;
    if (run.job().name() == name) named = &run;
  }
  if (named) return named;
  return absl::NotFoundError(absl::StrFormat(
      "there is no run %s; %s", Quoted(name),
      ids.empty() ? "there are none yet" : "the runs are " + QuotedList(ids)));
}

}  // namespace lockstep::coordinator
