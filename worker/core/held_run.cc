#include "worker/core/held_run.h"

#include <utility>

#include "common/data/spec/vocabularies.h"
#include "glog/logging.h"
#include "google/protobuf/util/message_differencer.h"

namespace lockstep::worker {
namespace {

// The trainer and the all-reduce rely on this, and do not check it again.
bool HasSoundLanes(const v1::TrainOrder& order) {
  const int lanes = order.plan().lanes();
  if (order.first_lane() < 0 || order.lane_count() < 1 ||
      order.lane_count() > int64_t{lanes} - order.first_lane()) {
    return false;
  }
  int64_t next_lane = 0;
  bool listed = false;
  for (const v1::Peer& peer : order.peers()) {
    if (peer.first_lane() != next_lane || peer.lane_count() < 1) return false;
    next_lane += peer.lane_count();
    listed |= LaneRange{peer.first_lane(), peer.lane_count()} == LanesOf(order);
  }
  return order.peers().empty() || (listed && next_lane == lanes);
}

}  // namespace

absl::Status HeldRun::Accept(const v1::TrainOrder& order, Effects& effects) {
  if (!HasSoundLanes(order))
    return absl::FailedPreconditionError("got lanes that do not fit the plan");
  if (order.lineage() != order_.lineage()) Forget(effects);
  // New paths must be checked now, and not at some later failure.
  effects.drop_rows |= !google::protobuf::util::MessageDifferencer::Equals(
      order.job().data(), order_.job().data());
  first_pass_.reset();
  effects.close_first_pass = true;
  const v1::TrainOrder before = std::exchange(order_, order);
  ShareVocabularies(before.plan().encoding(), encoding());
  if (order.start() != v1::TrainOrder::START_OWN_STATE) {
    state_ = {};
  } else if (!has_trained()) {
    return absl::AbortedError(
        "no longer has the state that it was to go on from");
  }
  return absl::OkStatus();
}

void HeldRun::Accept(const v1::PlanOrder& order, int max_tasks,
                     FilePacing pacing, Effects& effects) {
  if (first_pass_ && first_pass_->lineage == order.lineage()) return;
  Forget(effects);
  first_pass_.emplace(
      FirstPass{order.lineage(), FirstPassLeader(max_tasks, pacing)});
  effects.open_first_pass = order;
}

FirstPassLeader& HeldRun::first_pass_leader() {
  CHECK(first_pass_);
  return first_pass_->leader;
}

const FirstPassLeader& HeldRun::first_pass_leader() const {
  CHECK(first_pass_);
  return first_pass_->leader;
}

void HeldRun::Forget(Effects& effects) {
  order_.Clear();
  state_ = {};
  first_pass_.reset();
  effects.close_first_pass = effects.drop_rows = effects.drop_caches = true;
}

}  // namespace lockstep::worker
