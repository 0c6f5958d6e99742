#include "coordinator/core.h"

#include <algorithm>
#include <utility>

#include "absl/status/status_macros.h"
#include "common/job/job_rules.h"
#include "common/kernels/numerics_version.h"
#include "common/rpc/protocol.h"
#include "common/text/messages.h"

namespace lockstep::coordinator {
namespace {

const Execution::Member* FindMember(const Execution& execution,
                                    WorkerId worker) {
  const auto member =
      std::ranges::find(execution.members(), worker, &Execution::Member::id);
  return member == execution.members().end() ? nullptr : &*member;
}

}  // namespace

absl::Status Core::Apply(const v1::JournalRecord& record) {
  ABSL_RETURN_IF_ERROR(runs_.Apply(record));
  if (record.has_submitted())
    executions_.emplace(record.run(), runs_.all().at(record.run()));
  if (record.has_ended()) executions_.erase(record.run());
  return absl::OkStatus();
}

absl::StatusOr<Effects> Core::Submit(const v1::JobSpec& job, absl::Time now) {
  ABSL_RETURN_IF_ERROR(CheckJob(job));
  Effects effects;
  v1::Submitted& submitted =
      *effects.Record(runs_.NextId()).mutable_submitted();
  *submitted.mutable_job() = job;
  submitted.set_unix_seconds(absl::ToUnixSeconds(now));
  return effects;
}

absl::StatusOr<Effects> Core::Cancel(RunId run) {
  const auto execution = executions_.find(run);
  if (execution == executions_.end())
    return absl::FailedPreconditionError(RunName(run) + " has already ended");
  Effects effects;
  execution->second.End(v1::RUN_STATE_CANCELLED, "", false, effects);
  return effects;
}

absl::Status Core::Attach(WorkerId worker, const v1::Hello& hello) {
  if (hello.protocol_version() != kProtocolVersion ||
      hello.numerics_version() != kNumericsVersion) {
    return absl::FailedPreconditionError(
        absl::StrFormat("the worker has protocol %d and numerics %d, the "
                        "coordinator %d and %d; run the same release on both",
                        hello.protocol_version(), hello.numerics_version(),
                        kProtocolVersion, kNumericsVersion));
  }
  workers_[worker] = hello;
  return absl::OkStatus();
}

Effects Core::Handle(WorkerId worker, v1::WorkerMessage message) {
  Effects effects;
  const auto found = std::ranges::find_if(executions_, [&](const auto& entry) {
    return FindMember(entry.second, worker);
  });
  if (found != executions_.end())
    found->second.Handle(worker, std::move(message), effects);
  return effects;
}

Effects Core::Detach(WorkerId worker) {
  Effects effects;
  workers_.erase(worker);
  for (auto& [run, execution] : executions_) execution.Lose(worker, effects);
  return effects;
}

Effects Core::Advance() {
  Effects effects;
  for (auto& [run, execution] : executions_) {
    if (!execution.members().empty()) continue;
    std::vector<Execution::Member> idle = IdleWorkers();
    if (std::ssize(idle) < execution.FewestWorkers()) continue;
    idle.resize(std::min<size_t>(idle.size(), execution.MostWorkers()));
    execution.Start(++last_generation_, std::move(idle), effects);
  }
  return effects;
}

std::vector<Execution::Member> Core::IdleWorkers() const {
  std::vector<Execution::Member> idle;
  for (const auto& [id, hello] : workers_) {
    if (std::ranges::none_of(executions_, [&](const auto& entry) {
          return FindMember(entry.second, id);
        }))
      idle.push_back({id, hello.name()});
  }
  return idle;
}

v1::Run Core::Describe(const StoredRun& run) const {
  v1::Run view = coordinator::Describe(run);
  if (const auto live = executions_.find(run.id); live != executions_.end())
    live->second.Describe(IdleWorkers().size(), view);
  return view;
}

v1::WorkerList Core::DescribeWorkers() const {
  v1::WorkerList list;
  for (const auto& [id, hello] : workers_) {
    v1::WorkerInfo& info = *list.add_workers();
    info.set_name(hello.name());
    info.set_device(hello.device());
    for (const auto& [run, execution] : executions_) {
      if (const Execution::Member* member = FindMember(execution, id)) {
        info.set_run(RunName(run));
        info.set_lane_count(member->lanes.count);
      }
    }
  }
  return list;
}

}  // namespace lockstep::coordinator
