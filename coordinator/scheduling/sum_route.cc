#include "coordinator/scheduling/sum_route.h"

#include <algorithm>
#include <map>

#include "absl/strings/str_cat.h"

namespace lockstep::coordinator {
namespace {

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
  const bool wanted = count > 1 && options_.reduce != Reduce::kCoordinator;
  const std::string before =
      std::exchange(obstacle_, wanted ? Obstacle(workers) : "");
  among_workers_ = wanted && obstacle_.empty();
  order.set_chunk_bytes(options_.sum_chunk_bytes);
  if (!among_workers_) {
    return obstacle_.empty() || obstacle_ == before
               ? ""
               : obstacle_ + "; summing through the coordinator instead";
  }

  // More workers cut a chunk into smaller pieces, each of which is a message.
  constexpr int64_t kMostGrowth = 8;
  order.set_chunk_bytes(options_.sum_chunk_bytes *
                        std::min(count / 2, kMostGrowth));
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
  if (!stalled_.empty() && std::ranges::all_of(stalled_, [&](WorkerId id) {
        return present.contains(id);
      })) {
    return "the workers got no sums from each other, so check their "
           "--advertise";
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

void SumRoute::NoteNoFirstStep() {
  if (among_workers_) stalled_ = {by_rank_.begin(), by_rank_.end()};
}

void SumRoute::Describe(v1::Placement& view) const {
  view.set_among_workers(among_workers_);
  view.set_coordinator_bytes_per_step(most_round_bytes_);
}

}  // namespace lockstep::coordinator
