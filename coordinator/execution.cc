#include "coordinator/execution.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "common/job/job_rules.h"
#include "common/text/messages.h"

namespace lockstep::coordinator {
namespace {

// A job that crashes its workers must not take down one after the other.
constexpr int kMaxLosses = 5;

}  // namespace

int Execution::FewestWorkers() const {
  return run_.plan && run_.job().has_workers() && losses_ == 0 ? MostWorkers()
                                                               : 1;
}

int Execution::MostWorkers() const {
  if (!run_.plan) return 1;
  return std::min(run_.plan->lanes(),
                  run_.job().has_workers() ? run_.job().workers() : kMaxLanes);
}

void Execution::Start(uint64_t generation, std::vector<Member> members,
                      Effects& effects) {
  generation_ = generation;
  members_ = std::move(members);
  v1::CoordinatorMessage order;
  order.set_generation(generation);
  if (!run_.plan) {
    *order.mutable_plan()->mutable_job() = run_.job();
    Broadcast(std::move(order), effects);
    return;
  }
  const std::vector<LaneRange> held =
      DealLanes(run_.plan->lanes(), members_.size());
  reducer_.emplace(held);
  v1::TrainOrder& train = *order.mutable_train();
  *train.mutable_job() = run_.job();
  *train.mutable_plan() = *run_.plan;
  for (size_t i = 0; i < members_.size(); ++i) {
    members_[i].lanes = held[i];
    train.set_first_lane(held[i].first);
    train.set_lane_count(held[i].count);
    effects.messages.push_back(
        {members_[i].id, std::make_shared<v1::CoordinatorMessage>(order)});
  }
}

void Execution::Handle(WorkerId from, v1::WorkerMessage message,
                       Effects& effects) {
  const auto member = std::ranges::find(members_, from, &Member::id);
  if (message.generation() != generation_ || member == members_.end()) return;
  if (message.has_failure()) {
    End(v1::RUN_STATE_FAILED, message.failure().reason(),
        message.failure().bad_input(), effects);
  } else if (message.has_plan() && !run_.plan) {
    *effects.Record(run_.id).mutable_planned() =
        std::move(*message.mutable_plan());
    Disband(effects);
  } else if (message.has_part() && reducer_) {
    auto sum = reducer_->Add(std::move(*message.mutable_part()));
    if (!sum.ok()) {
      End(v1::RUN_STATE_FAILED,
          absl::StrCat("worker ", member->name, " ", sum.status().message()),
          false, effects);
    } else if (*sum) {
      v1::CoordinatorMessage reply;
      *reply.mutable_sum() = **std::move(sum);
      Broadcast(std::move(reply), effects);
    }
  } else if (message.has_progress()) {
    progress_ = message.progress();
  } else if (message.has_epoch() &&
             message.epoch().epoch() == std::ssize(run_.history) + 1) {
    *effects.Record(run_.id).mutable_epoch() = message.epoch();
  } else if (message.has_model_chunk()) {
    model_ += message.model_chunk();
  } else if (message.has_finished()) {
    member->outcome = message.finished();
    if (std::ranges::all_of(members_, [](const Member& each) {
          return each.outcome.has_value();
        }))
      Finish(effects);
  }
}

void Execution::Lose(WorkerId worker, Effects& effects) {
  const auto member = std::ranges::find(members_, worker, &Member::id);
  if (member == members_.end()) return;
  if (++losses_ < kMaxLosses) {
    Disband(effects);
    return;
  }
  End(v1::RUN_STATE_FAILED,
      absl::StrFormat("lost a worker %d times, last %s; see its log, and check "
                      "that it has enough memory",
                      losses_, member->name),
      false, effects);
}

void Execution::Finish(Effects& effects) {
  const v1::Outcome outcome = *members_[0].outcome;
  for (const Member& member : members_) {
    if (member.outcome->digest() == outcome.digest()) continue;
    End(v1::RUN_STATE_FAILED,
        absl::StrFormat("workers %s and %s ended on different weights; suspect "
                        "their hardware",
                        members_[0].name, member.name),
        false, effects);
    return;
  }
  effects.models.push_back({run_.id, std::move(model_)});
  End(v1::RUN_STATE_SUCCEEDED, "", false, effects);
  *effects.records.back().mutable_ended()->mutable_outcome() = outcome;
}

void Execution::End(v1::RunState state, const std::string& reason,
                    bool bad_input, Effects& effects) {
  v1::Ended& ended = *effects.Record(run_.id).mutable_ended();
  ended.set_state(state);
  ended.set_reason(reason);
  ended.set_bad_input(bad_input);
  ListLanes(*ended.mutable_workers());
  Disband(effects);
}

void Execution::Disband(Effects& effects) {
  v1::CoordinatorMessage stop;
  stop.mutable_stop();
  Broadcast(std::move(stop), effects);
  members_.clear();
  reducer_.reset();
  progress_.reset();
  model_ = "";
}

void Execution::Broadcast(v1::CoordinatorMessage message,
                          Effects& effects) const {
  message.set_generation(generation_);
  const auto shared =
      std::make_shared<const v1::CoordinatorMessage>(std::move(message));
  for (const Member& member : members_)
    effects.messages.push_back({member.id, shared});
}

void Execution::ListLanes(
    google::protobuf::RepeatedPtrField<v1::Assignment>& list) const {
  for (const Member& member : members_) {
    v1::Assignment& assignment = *list.Add();
    assignment.set_worker(member.name);
    assignment.set_first_lane(member.lanes.first);
    assignment.set_lane_count(member.lanes.count);
  }
}

void Execution::Describe(int idle, v1::Run& view) const {
  if (members_.empty()) {
    view.set_state(run_.plan ? v1::RUN_STATE_WAITING : v1::RUN_STATE_QUEUED);
    view.set_reason(absl::StrFormat(
        "needs %s, and has %d", Counted(FewestWorkers(), "idle worker"), idle));
    return;
  }
  view.set_state(run_.plan ? v1::RUN_STATE_RUNNING : v1::RUN_STATE_PLANNING);
  ListLanes(*view.mutable_workers());
  if (!progress_) return;
  view.set_steps(progress_->steps());
  view.set_loss(progress_->loss());
  view.set_rows_per_second(progress_->rows_per_second());
}

}  // namespace lockstep::coordinator
