#include "coordinator/daemon/metrics.h"

#include <map>
#include <string>

#include "common/base/messages.h"
#include "common/job/run_state.h"

namespace lockstep::coordinator {
namespace {

void ReportRun(const StoredRun& run, const v1::Run& view, MetricList& list) {
  MetricList::Labels labels = {{"run", view.id()},
                               {"name", Printable(view.name())}};
  list.Add("lockstep_run_steps", "Steps done.", view.steps(), labels);
  list.Add("lockstep_run_epochs", "Epochs done.", view.epochs(), labels);
  if (view.has_loss()) {
    list.Add("lockstep_run_loss", "The mean over the current epoch.",
             view.loss(), labels);
  }
  const bool training = view.state() == v1::RUN_STATE_RUNNING;
  list.Add("lockstep_run_rows_per_second", "Training speed.",
           training ? view.rows_per_second() : 0, labels);
  list.Add("lockstep_run_workers", "Workers that hold its lanes.",
           training ? view.workers_size() : 0, labels);
  if (!run.checkpoints.empty()) {
    list.Add("lockstep_run_last_checkpoint_timestamp_seconds",
             "When its newest checkpoint was saved.",
             run.checkpoints.back().unix_seconds(), labels);
  }
  labels.emplace_back("state", StateName(view.state()));
  list.Add("lockstep_run_state", "1 for the state that it is in.", 1, labels);
}

}  // namespace

void Metrics::Count(absl::Span<const v1::JournalRecord> records,
                    const absl::Status& stored) {
  if (!stored.ok()) {
    ++journal_errors_;
    return;
  }
  for (const v1::JournalRecord& record : records) {
    incidents_ += record.has_incident() ? 1 : 0;
    checkpoints_ += record.has_saved() ? 1 : 0;
    failed_runs_ += record.stopped().state() == v1::RUN_STATE_FAILED ? 1 : 0;
  }
}

void Metrics::Report(const Core& core, MetricList& list) const {
  std::map<std::string, int> runs;
  for (int i = v1::RUN_STATE_UNSPECIFIED + 1; i <= v1::RunState_MAX; ++i)
    runs[StateName(static_cast<v1::RunState>(i))] = 0;
  for (const auto& [id, run] : core.runs().all()) {
    const v1::Run view = core.Describe(run);
    ++runs[StateName(view.state())];
    if (!HasEnded(view.state())) ReportRun(run, view, list);
  }
  for (const auto& [state, count] : runs)
    list.Add("lockstep_runs", "Runs on record.", count, {{"state", state}});

  std::map<std::string, int> workers = {
      {"busy", 0}, {"idle", 0}, {"set_aside", 0}};
  for (const auto& [id, worker] : core.workers()) {
    ++workers[!worker.usable()       ? "set_aside"
              : worker.run != kNoRun ? "busy"
                                     : "idle"];
  }
  for (const auto& [state, count] : workers) {
    list.Add("lockstep_workers", "Attached workers.", count,
             {{"state", state}});
  }

  list.Add("lockstep_incidents_total",
           "Things that went wrong in runs, such as a lost worker.",
           incidents_);
  list.Add("lockstep_failed_runs_total", "Runs that failed.", failed_runs_);
  list.Add("lockstep_checkpoints_total", "Checkpoints saved.", checkpoints_);
  list.Add("lockstep_journal_errors_total",
           "Writes to the journal that failed.", journal_errors_);
}

}  // namespace lockstep::coordinator
