#include "coordinator/core/core.h"

#include <algorithm>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "common/job/run_state.h"
#include "coordinator/state/run_commands.h"
#include "coordinator/state/run_view.h"
#include "glog/logging.h"

namespace lockstep::coordinator {

absl::Status Core::Apply(const v1::JournalRecord& record) {
  if (record.has_deleted()) {
    CHECK(!IsLive(record.run())) << "workers still point to the run";
    executions_.erase(record.run());
  }
  ABSL_RETURN_IF_ERROR(runs_.Apply(record));
  if (record.has_submitted() || record.has_resumed()) {
    executions_
        .try_emplace(record.run(), runs_.all().at(record.run()), workers_,
                     context_)
        .first->second.Resume();
  }
  return absl::OkStatus();
}

void Core::Stamp(v1::JournalRecord& record) const {
  if (record.has_stopped()) {
    record.mutable_stopped()->set_unix_seconds(
        absl::ToUnixSeconds(context_.now));
  }
  if (record.has_incident()) {
    record.mutable_incident()->set_steps(
        Describe(runs_.all().at(record.run())).steps());
  }
}

void Core::JournalFailed(absl::Span<const v1::JournalRecord> records,
                         const absl::Status& why) {
  for (const v1::JournalRecord& record : records) {
    const auto execution = executions_.find(record.run());
    if (execution == executions_.end()) continue;
    execution->second.Hold(why);
  }
}

Effects Core::Advance() {
  Effects effects;
  if (std::exchange(routine_, false)) return effects;
  const std::vector<int> shares =
      SharesOf(executions_, draining_ ? 0 : CountUsable(workers_));
  RecruitIdleWorkers(workers_, executions_, shares, context_.uptime);
  // One run at a time, so that a record that cannot be stored does not take
  // another run's messages with it.
  auto share = shares.begin();
  for (auto& [run, execution] : executions_) {
    const int before = execution.membership().Staying();
    execution.Advance(*share++, effects);
    if (!effects.empty()) return effects;
    // A held run releases workers without a message. An older run may want
    // them.
    if (execution.membership().Staying() < before) return Advance();
  }
  std::erase_if(executions_, [](const auto& entry) {
    return !entry.second.run().active() && entry.second.at_rest();
  });
  std::erase_if(workers_, [&](const auto& entry) {
    const bool done = entry.second.leaving && entry.second.run == kNoRun;
    if (done) effects.hang_ups.push_back(entry.first);
    return done;
  });
  return effects;
}

Effects Core::Tick(absl::Time now) {
  context_.SetTime(now);
  Effects effects;
  const absl::Duration limit = context_.options.silence_limit;
  const auto silent = std::ranges::find_if(workers_, [&](const auto& entry) {
    return context_.uptime - entry.second.last_heard > limit;
  });
  if (silent == workers_.end()) return DeleteExpiredRun();
  Dismiss(silent->second,
          absl::StrCat("fell silent for ", absl::FormatDuration(limit)),
          effects);
  effects.hang_ups.push_back(silent->first);
  workers_.erase(silent);
  return effects;
}

Effects Core::DeleteExpiredRun() const {
  if (context_.options.expiry == absl::InfiniteDuration()) return {};
  for (const auto& [id, run] : runs_.all()) {
    if (!run.stopped || !HasEnded(run.stopped->state()) || IsLive(id)) continue;
    const int64_t ended =
        std::max(run.stopped->unix_seconds(), run.submitted.unix_seconds());
    if (context_.now - absl::FromUnixSeconds(ended + 1) >
        context_.options.expiry)
      return *DeleteRun(run, /*live=*/false);
  }
  return {};
}

absl::Status Core::Attach(WorkerId worker, const v1::Hello& hello) {
  ABSL_RETURN_IF_ERROR(CheckHello(hello));
  CHECK(!workers_.contains(worker));
  workers_[worker] = {.id = worker,
                      .name = hello.name(),
                      .device = hello.device(),
                      .address = hello.address(),
                      .lineage = hello.lineage(),
                      .last_heard = context_.uptime};
  return absl::OkStatus();
}

Effects Core::Handle(WorkerId id, v1::WorkerMessage message) {
  Effects effects;
  const auto found = workers_.find(id);
  if (found == workers_.end()) return effects;
  Worker& worker = found->second;
  worker.last_heard = context_.uptime;
  if (message.has_heartbeat()) {
    const bool was_usable = worker.usable();
    TakeHeartbeat(worker, message.heartbeat(), effects);
    routine_ = was_usable && worker.usable();
    return effects;
  }
  const bool frequent = message.has_part() || message.has_pace();
  if (worker.run != kNoRun)
    ExecutionOf(worker.run).Handle(worker, std::move(message), effects);
  routine_ = frequent && effects.records.empty();
  return effects;
}

void Core::TakeHeartbeat(Worker& worker, const v1::Heartbeat& heartbeat,
                         Effects& effects) {
  worker.stuck = WhyStuck(heartbeat, context_.options);
  worker.fault = heartbeat.fault();
  if (!worker.stuck.empty()) Dismiss(worker, worker.stuck, effects);
  if (!worker.fault.empty())
    Dismiss(worker, "is set aside: " + worker.fault, effects);
  const bool was_leaving = worker.leaving;
  worker.leaving |= heartbeat.leaving();
  if (worker.run == kNoRun) return;
  Execution& execution = ExecutionOf(worker.run);
  if (worker.leaving && !was_leaving) execution.NoteLeaving(worker, effects);
  if (heartbeat.worked() || heartbeat.busy_seconds() > 0)
    execution.NoteActivity();
}

bool Core::IsTraffic(WorkerId id, const v1::WorkerMessage& message) const {
  const auto found = workers_.find(id);
  if (found == workers_.end()) return false;
  const Worker& worker = found->second;
  if (message.has_heartbeat()) {
    const v1::Heartbeat& heartbeat = message.heartbeat();
    return worker.usable() && !heartbeat.leaving() &&
           heartbeat.fault().empty() &&
           WhyStuck(heartbeat, context_.options).empty();
  }
  return worker.run != kNoRun && executions_.at(worker.run).IsTraffic(message);
}

Core::TrafficResult Core::TakeTraffic(WorkerId id, v1::WorkerMessage message) {
  CHECK(IsTraffic(id, message));
  Worker& worker = workers_.at(id);
  worker.last_heard = context_.uptime;
  TrafficResult result;
  if (message.has_heartbeat()) {
    Effects none;
    TakeHeartbeat(worker, message.heartbeat(), none);
    CHECK(none.empty());
  } else if (ExecutionOf(worker.run)
                 .TakeTraffic(worker, std::move(message), result.replies)) {
    result.backlog = worker.run;
  }
  return result;
}

Effects Core::ClearBacklog(RunId run) {
  Effects effects;
  if (IsLive(run)) ExecutionOf(run).ClearBacklog(effects);
  return effects;
}

Effects Core::Detach(WorkerId worker) {
  Effects effects;
  if (const auto found = workers_.find(worker); found != workers_.end()) {
    Dismiss(found->second, "died or was cut off", effects);
    workers_.erase(found);
  }
  return effects;
}

void Core::Dismiss(Worker& worker, const std::string& what, Effects& effects) {
  if (worker.run != kNoRun) ExecutionOf(worker.run).Lose(worker, what, effects);
}

Execution& Core::ExecutionOf(RunId run) {
  CHECK(IsLive(run)) << RunName(run)
                     << " has neither workers nor files under way";
  return executions_.at(run);
}

Effects Core::FileWritten(RunId run, const absl::Status& status) {
  Effects effects;
  ExecutionOf(run).FileWritten(status, effects);
  return effects;
}

Effects Core::FileRead(RunId run, absl::StatusOr<FileData> data) {
  Effects effects;
  ExecutionOf(run).FileRead(std::move(data), effects);
  return effects;
}

void Core::RequestCheckpoint(RunId run) {
  if (IsLive(run)) ExecutionOf(run).RequestCheckpoint();
}

bool Core::IsLive(RunId run) const {
  const auto execution = executions_.find(run);
  return execution != executions_.end() && !execution->second.at_rest();
}

bool Core::IsSaving(RunId run) const {
  return IsLive(run) && executions_.at(run).is_saving();
}

bool Core::IsAtRest() const {
  return std::ranges::all_of(
      executions_, [](const auto& entry) { return entry.second.at_rest(); });
}

v1::Run Core::Describe(const StoredRun& run) const {
  v1::Run view = Summary(run);
  if (const auto live = executions_.find(run.id); live != executions_.end())
    live->second.Describe(view);
  return view;
}

v1::WorkerInfo Core::Describe(const Worker& worker) const {
  v1::WorkerInfo info;
  info.set_name(worker.name);
  info.set_device(worker.device);
  info.set_set_aside(worker.SetAsideReason());
  if (worker.run == kNoRun) return info;
  info.set_run(RunName(worker.run));
  info.set_lane_count(executions_.at(worker.run).membership().LanesOf(worker));
  return info;
}

}  // namespace lockstep::coordinator
