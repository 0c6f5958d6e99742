#include "coordinator/scheduling/sum_route.h"

#include <algorithm>
#include <map>

#include "absl/strings/str_cat.h"

namespace lockstep::coordinator {
namespace {

// If all workers together send less than this in a step, the number of messages
// matters more than their size, and the route through the coordinator has
// fewer.
constexpr int64_t kLargeStepBytes = 2 << 20;
constexpr int64_t kSmallestChunkBytes = 16 << 10;
constexpr int64_t kLargeStateWeights = 2 << 20;

int64_t PayloadBytes(const v1::SumChunk& chunk) {
  int64_t bytes = chunk.gradient().size() + chunk.metric_sums().size();
  for (const v1::ListedRows& list : chunk.lists())
    bytes += (list.ids_size() + list.rows_size()) * sizeof(float);
  return bytes;
}

}  // namespace

bool SumRoute::PassesState(absl::Span<const Worker* const> workers,
                           const v1::Plan& plan) const {
  return (options_.reduce == Reduce::kWorkers ||
          (options_.reduce == Reduce::kAuto &&
           plan.weight_count() >= kLargeStateWeights)) &&
         Obstacle(workers).empty();
}

std::string SumRoute::Begin(absl::Span<const Worker* const> workers,
                            absl::Span<const LaneRange> held, bool passes_state,
                            v1::TrainOrder& order) {
  passes_state_ = passes_state;
  by_rank_.clear();
  for (const Worker* worker : workers) by_rank_.push_back(worker->id);
  round_ = round_bytes_ = most_round_bytes_ = 0;

  const int64_t count = std::ssize(workers);
  const v1::Plan& plan = order.plan();
  const int64_t floats =
      plan.has_gradient_count() ? plan.gradient_count() : plan.weight_count();
  constexpr int64_t kFloat = sizeof(float);
  const bool wanted =
      count > 1 && (options_.reduce == Reduce::kWorkers ||
                    (options_.reduce == Reduce::kAuto &&
                     floats * kFloat * count >= kLargeStepBytes));
  const std::string before =
      std::exchange(obstacle_, wanted ? Obstacle(workers) : "");
  among_workers_ = wanted && obstacle_.empty();
  order.set_chunk_bytes(options_.sum_chunk_bytes);
  if (!among_workers_) {
    return obstacle_.empty() || obstacle_ == before
               ? ""
               : obstacle_ + "; summing through the coordinator instead";
  }

  // Size the chunks so that every worker owns the same number of them.
  const int64_t turns =
      (floats * kFloat - 1) / (count * options_.sum_chunk_bytes) + 1;
  const int64_t even = ((floats - 1) / (count * turns) + 1) * kFloat;
  order.set_chunk_bytes(
      std::max(even, std::min(kSmallestChunkBytes, options_.sum_chunk_bytes)));
  for (int i = 0; i < count; ++i) {
    v1::Peer& peer = *order.add_peers();
    peer.set_address(workers[i]->address);
    peer.set_first_lane(held[i].first);
    peer.set_lane_count(held[i].count);
  }
  return "";
}

std::string SumRoute::Obstacle(absl::Span<const Worker* const> workers) const {
  std::map<WorkerId, const Worker*> present;
  std::map<std::string, const Worker*> by_address;
  for (const Worker* worker : workers) {
    if (worker->address.empty())
      return absl::StrCat("worker ", worker->name, " listens for no other");
    if (const auto [other, is_new] =
            by_address.emplace(worker->address, worker);
        !is_new) {
      return absl::StrCat("workers ", other->second->name, " and ",
                          worker->name, " both give the address ",
                          worker->address);
    }
    present[worker->id] = worker;
  }
  for (const auto& [from, to] : unreachable_) {
    if (!present.contains(from) || !present.contains(to)) continue;
    return absl::StrCat("worker ", present[from]->name, " cannot reach worker ",
                        present[to]->name, " at ", present[to]->address);
  }
  return "";
}

absl::StatusOr<std::optional<v1::SumChunk>> SumRoute::Add(v1::SumChunk part,
                                                          Reducer& reducer) {
  if (part.round() > round_) round_bytes_ = 0;
  round_ = std::max(round_, part.round());
  round_bytes_ += PayloadBytes(part);
  auto sum = reducer.Add(std::move(part));
  if (sum.ok() && *sum)
    round_bytes_ += PayloadBytes(**sum) * std::ssize(by_rank_);
  most_round_bytes_ = std::max(most_round_bytes_, round_bytes_);
  return sum;
}

bool SumRoute::NoteUnreachable(WorkerId from, int rank) {
  if ((!among_workers_ && !passes_state_) || rank < 0 ||
      rank >= std::ssize(by_rank_))
    return false;
  unreachable_.emplace(from, by_rank_[rank]);
  return true;
}

void SumRoute::Describe(v1::Placement& view) const {
  view.set_among_workers(among_workers_);
  view.set_coordinator_bytes_per_step(most_round_bytes_);
}

}  // namespace lockstep::coordinator
