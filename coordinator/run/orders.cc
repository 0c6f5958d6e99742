#include "coordinator/run/orders.h"

#include <map>
#include <memory>
#include <utility>

#include <ranges>
#include "glog/logging.h"

namespace lockstep::coordinator {

namespace {

v1::StoredFile NameAndSize(const v1::Checkpoint& file) {
  v1::StoredFile stored;
  stored.set_name(file.file());
  stored.set_bytes(file.bytes());
  return stored;
}

// For the rank of each member that gets the state from a peer, that peer's. The
// holders take turns.
std::map<int, int> SourcesOfNewcomers(Orders::Workers members,
                                      const NextGeneration::Train& step) {
  if (!step.from_peers) return {};
  std::vector<int> holders;
  std::vector<int> newcomers;
  for (int rank = 0; rank < std::ssize(members); ++rank) {
    (step.holders.contains(members[rank]->id) ? holders : newcomers)
        .push_back(rank);
  }
  std::map<int, int> sources;
  for (size_t i = 0; i < newcomers.size(); ++i)
    sources[newcomers[i]] = holders.at(i % holders.size());
  return sources;
}

}  // namespace

v1::TrainOrder CommonTrainOrder(const StoredRun& run) {
  CHECK(run.plan.has_value());
  v1::TrainOrder order;
  *order.mutable_job() = run.job;
  *order.mutable_plan() = *run.plan;
  *order.mutable_upload() = run.submitted.request().upload();
  order.set_lineage(run.lineage);
  if (run.ids) *order.add_ids() = NameAndSize(*run.ids);
  for (const v1::Checkpoint& each : std::views::reverse(run.checkpoints))
    *order.add_ids() = NameAndSize(each);
  if (run.submitted.has_start())
    *order.add_ids() = NameAndSize(run.submitted.start());
  return order;
}

void Orders::Halt(Workers members, const StoredRun& run) {
  v1::CoordinatorMessage message;
  message.mutable_halt()->set_known_epochs(std::ssize(run.history));
  message.mutable_halt()->set_run(RunName(run.id));
  Send(members, std::move(message));
}

void Orders::Forget(Workers workers) {
  for (Worker* const worker : workers) worker->lineage = 0;
  v1::CoordinatorMessage message;
  message.mutable_forget();
  Send(workers, std::move(message));
}

void Orders::Save(Worker* holder) {
  v1::CoordinatorMessage message;
  message.mutable_save();
  Send({holder}, std::move(message));
}

void Orders::Saved(Worker* leader) {
  v1::CoordinatorMessage message;
  message.mutable_saved();
  Send({leader}, std::move(message));
}

void Orders::Plan(Workers members, const StoredRun& run) {
  v1::CoordinatorMessage message;
  v1::PlanOrder& order = *message.mutable_plan();
  const v1::SubmitRequest& request = run.submitted.request();
  *order.mutable_job() = run.job;
  if (request.model().has_encoding()) {
    *order.mutable_encoding() = request.model().encoding();
    *order.mutable_ids() = NameAndSize(run.submitted.start());
  }
  *order.mutable_pretrained() = request.model().pretrained();
  *order.mutable_upload() = request.upload();
  order.set_lineage(run.lineage);
  order.set_workers(members.size());
  for (int rank = 0; rank < std::ssize(members); ++rank) {
    order.set_rank(rank);
    Send({members[rank]}, message);
  }
}

void Orders::Relay(Workers members, const Worker& from, v1::Relayed message) {
  const int helper = message.rank();
  if (helper < 1 || helper >= std::ssize(members)) return;
  v1::CoordinatorMessage relayed;
  *relayed.mutable_relayed() = std::move(message);
  Send({members[&from == members[0] ? helper : 0]}, std::move(relayed));
}

std::vector<WorkerId> Orders::Train(Workers members,
                                    absl::Span<const LaneRange> lanes,
                                    const NextGeneration::Train& step,
                                    v1::TrainOrder common) {
  CHECK_EQ(members.size(), lanes.size());
  const std::map<int, int> sources = SourcesOfNewcomers(members, step);
  const auto peer_at = [&](int rank) {
    v1::Peer peer;
    peer.set_rank(rank);
    peer.set_address(members[rank]->address);
    return peer;
  };
  v1::CoordinatorMessage message;
  v1::TrainOrder& order = *message.mutable_train() = std::move(common);
  std::vector<WorkerId> lacking;
  for (int rank = 0; rank < std::ssize(members); ++rank) {
    Worker* const member = members[rank];
    member->lineage = order.lineage();
    order.set_rank(rank);
    order.set_first_lane(lanes[rank].first);
    order.set_lane_count(lanes[rank].count);
    order.clear_source();
    order.clear_newcomers();
    if (step.holders.contains(member->id)) {
      order.set_start(v1::TrainOrder::START_OWN_STATE);
      for (const auto& [newcomer, source] : sources) {
        if (source == rank) *order.add_newcomers() = peer_at(newcomer);
      }
    } else if (step.from_peers) {
      order.set_start(v1::TrainOrder::START_PEER);
      *order.mutable_source() = peer_at(sources.at(rank));
    } else if (step.file) {
      order.set_start(step.state.has_outcome()
                          ? v1::TrainOrder::START_CHECKPOINT
                          : v1::TrainOrder::START_MODEL);
      lacking.push_back(member->id);
    } else {
      order.set_start(v1::TrainOrder::START_SEED);
    }
    Send({member}, message);
  }
  return lacking;
}

void Orders::Sum(Workers members, v1::SumChunk sum) {
  v1::CoordinatorMessage message;
  *message.mutable_sum() = std::move(sum);
  Send(members, std::move(message));
}

void Orders::Send(Workers workers, v1::CoordinatorMessage message) {
  message.set_generation(generation_);
  const auto shared =
      std::make_shared<const v1::CoordinatorMessage>(std::move(message));
  for (const Worker* worker : workers) out_.push_back({worker->id, shared});
}

}  // namespace lockstep::coordinator
