#include "coordinator/scheduling/step_model.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <queue>
#include <utility>

#include "glog/logging.h"

namespace lockstep::coordinator {
namespace {

bool IsOverLimit(WorkerId worker, int lanes, const LaneLimits& limits) {
  const auto limit = limits.find(worker);
  return limit != limits.end() && lanes > limit->second;
}

}  // namespace

bool Exceeds(const LaneAssignment& assignment, const LaneLimits& limits) {
  return std::ranges::any_of(assignment, [&](const auto& held) {
    return IsOverLimit(held.first, held.second, limits);
  });
}

void StepModel::KeepOnly(const LaneAssignment& assignment) {
  std::erase_if(lane_costs_, [&](const auto& entry) {
    return !assignment.contains(entry.first);
  });
}

std::vector<double> StepModel::LaneCosts(
    absl::Span<const WorkerId> workers) const {
  std::vector<double> known;
  known.reserve(lane_costs_.size());
  for (const auto& [worker, cost] : lane_costs_) known.push_back(cost);
  std::ranges::sort(known);
  const double guess = known.empty() ? 1 : known[(known.size() - 1) / 2];
  std::vector<double> costs;
  for (const WorkerId worker : workers) {
    const auto found = lane_costs_.find(worker);
    costs.push_back(found == lane_costs_.end() ? guess : found->second);
  }
  return costs;
}

double StepModel::Forecast(const LaneAssignment& assignment) const {
  std::vector<WorkerId> workers;
  workers.reserve(assignment.size());
  for (const auto& [worker, lanes] : assignment) workers.push_back(worker);
  const std::vector<double> costs = LaneCosts(workers);
  auto cost = costs.begin();
  double slowest = 0;
  for (const auto& [worker, lanes] : assignment)
    slowest = std::max(slowest, lanes * *cost++);
  return slowest + (assignment.size() > 1 ? exchange_cost_ : 0);
}

LaneAssignment StepModel::Balance(absl::Span<const WorkerId> workers, int lanes,
                                  bool use_all,
                                  const LaneLimits& limits) const {
  CHECK(!workers.empty());
  const std::vector<double> costs = LaneCosts(workers);
  // When a worker would finish one more lane, and its index.
  using Finish = std::pair<double, size_t>;
  std::priority_queue<Finish, std::vector<Finish>, std::greater<>> soonest;
  for (size_t i = 0; i < workers.size(); ++i)
    soonest.emplace(use_all ? 0 : costs[i], i);
  LaneAssignment assignment;
  for (int lane = 0; lane < lanes; ++lane) {
    const size_t i = soonest.top().second;
    soonest.pop();
    const int next = ++assignment[workers[i]] + 1;
    soonest.emplace(
        IsOverLimit(workers[i], next, limits) ? HUGE_VAL : next * costs[i], i);
  }
  return assignment;
}

}  // namespace lockstep::coordinator
