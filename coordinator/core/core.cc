#include "coordinator/core/core.h"

#include <algorithm>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "common/job/run_state.h"
#include "coordinator/state/run_commands.h"
#include "coordinator/state/run_view.h"

namespace lockstep::coordinator {
namespace {

// After a restart, workers come back one by one. For this long, none gives up
// the state of one run merely because an older run has no worker yet.
constexpr absl::Duration kReturnTime = absl::Seconds(2);

}  // namespace

absl::Status Core::Apply(const v1::JournalRecord& record) {
  if (record.has_deleted()) executions_.erase(record.run());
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
  const std::vector<int> shares = Shares();
  Recruit(shares);
  // One run at a time, so that a record that fails holds up no other's
  // messages.
  auto share = shares.begin();
  for (auto& [run, execution] : executions_) {
    const int before = execution.staying();
    execution.Advance(*share++, effects);
    if (!effects.empty()) return effects;
    // It let workers go without a word, and an earlier run may want them.
    if (execution.staying() < before) return Advance();
  }
  std::erase_if(executions_, [](const auto& entry) {
    return !entry.second.run().active() && entry.second.at_rest();
  });
  std::erase_if(workers_, [&](const auto& entry) {
    const bool done = entry.second.leaving && entry.second.run == 0;
    if (done) effects.hang_ups.push_back(entry.first);
    return done;
  });
  return effects;
}

int Core::UsableWorkers() const {
  return std::ranges::count_if(
      workers_, [](const auto& entry) { return entry.second.usable(); });
}

std::vector<int> Core::Shares() const {
  std::vector<Demand> demands;
  demands.reserve(executions_.size());
  for (const auto& [run, execution] : executions_)
    demands.push_back(execution.demand());
  return ShareWorkers(demands, draining_ ? 0 : UsableWorkers());
}

void Core::Recruit(absl::Span<const int> shares) {
  // First each idle worker tries the run whose state it holds.
  for (const bool any_run : {false, true}) {
    for (auto& [id, worker] : workers_) {
      if (worker.run != 0 || !worker.usable()) continue;
      const auto holds = [&](const auto& entry) {
        return entry.second.run().lineage == worker.lineage &&
               entry.second.run().active();
      };
      if (any_run && context_.uptime < kReturnTime &&
          std::ranges::any_of(executions_, holds))
        continue;
      auto share = shares.begin();
      for (auto& entry : executions_) {
        if (entry.second.staying() >= *share++ || !(any_run || holds(entry)) ||
            entry.second.CapacityOf(worker) == 0)
          continue;
        entry.second.Recruit(worker);
        break;
      }
    }
  }
}

Effects Core::Tick(absl::Time now) {
  if (context_.now != absl::Time()) {
    context_.uptime +=
        std::clamp(now - context_.now, absl::ZeroDuration(), absl::Seconds(1));
  }
  context_.now = now;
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
  if (!message.has_heartbeat()) {
    const bool frequent = message.has_part() || message.has_pace();
    if (worker.run != 0)
      executions_.at(worker.run).Handle(worker, std::move(message), effects);
    routine_ = frequent && effects.records.empty();
    return effects;
  }
  const v1::Heartbeat& heartbeat = message.heartbeat();
  const bool was_usable = worker.usable();
  worker.stuck = WhyStuck(heartbeat, context_.options);
  worker.fault = heartbeat.fault();
  if (!worker.stuck.empty()) Dismiss(worker, worker.stuck, effects);
  if (!worker.fault.empty())
    Dismiss(worker, "is set aside: " + worker.fault, effects);
  if (heartbeat.leaving() && !std::exchange(worker.leaving, true) &&
      worker.run != 0)
    executions_.at(worker.run).NoteLeaving(worker, effects);
  if (worker.run != 0 && (heartbeat.worked() || heartbeat.busy_seconds() > 0))
    executions_.at(worker.run).NoteActivity();
  routine_ = was_usable && worker.usable();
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
  if (worker.run != 0) executions_.at(worker.run).Lose(worker, what, effects);
}

Effects Core::FileWritten(RunId run, const absl::Status& status) {
  Effects effects;
  executions_.at(run).FileWritten(status, effects);
  return effects;
}

Effects Core::FileRead(RunId run, absl::StatusOr<std::string> bytes) {
  Effects effects;
  executions_.at(run).FileRead(std::move(bytes), effects);
  return effects;
}

void Core::RequestCheckpoint(RunId run) {
  if (IsLive(run)) executions_.at(run).RequestCheckpoint();
}

bool Core::IsLive(RunId run) const {
  const auto execution = executions_.find(run);
  return execution != executions_.end() && !execution->second.at_rest();
}

bool Core::IsAtRest() const {
  return std::ranges::all_of(
      executions_, [](const auto& entry) { return entry.second.at_rest(); });
}

v1::Run Core::Describe(const StoredRun& run) const {
  v1::Run view = Summary(run);
  if (const auto live = executions_.find(run.id); live != executions_.end())
    live->second.Describe(UsableWorkers(), view);
  return view;
}

v1::WorkerInfo Core::Describe(const Worker& worker) const {
  v1::WorkerInfo info;
  info.set_name(worker.name);
  info.set_device(worker.device);
  info.set_set_aside(worker.SetAsideReason());
  if (worker.run == 0) return info;
  info.set_run(RunName(worker.run));
  info.set_lane_count(executions_.at(worker.run).LanesOf(worker));
  return info;
}

}  // namespace lockstep::coordinator
