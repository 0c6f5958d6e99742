#include "common/graph/passes/groups.h"

#include <algorithm>

#include "absl/container/flat_hash_set.h"

namespace lockstep::graph {
namespace {

// Whether any few rows can take the step by themselves.
bool CanJoinGroup(const Schedule& schedule, const FusedNodes& step) {
  if (step.is_exchange) return false;
  const auto needs_other_rows = [](Value value) {
    return value.packing() || value.scope() == Scope::kLane;
  };
  const Value result = step.out[0];
  return (result.has_rows() || schedule.home(result).kind == Home::kSums) &&
         std::ranges::none_of(step.in, needs_other_rows) &&
         std::ranges::none_of(step.out, needs_other_rows);
}

// The size of the step's values without rows, other than those `seen`.
int64_t NewFixedFloats(const FusedNodes& step, absl::flat_hash_set<int>& seen) {
  int64_t floats = 0;
  for (const std::vector<Value>* values : {&step.in, &step.out}) {
    for (const Value value : *values) {
      if (!value.has_rows() && seen.insert(value.id()).second)
        floats += value.count();
    }
  }
  return floats;
}

}  // namespace

std::vector<StepRange> FindGroups(const Schedule& schedule,
                                  absl::Span<const FusedNodes> steps,
                                  int64_t cache_floats) {
  std::vector<StepRange> groups;
  for (size_t begin = 0; cache_floats > 0 && begin < steps.size();) {
    absl::flat_hash_set<int> seen;
    int64_t fixed = 0;
    size_t end = begin;
    // Every few rows read the weights again, so those must stay in the cache.
    while (end < steps.size() && CanJoinGroup(schedule, steps[end]) &&
           (fixed += NewFixedFloats(steps[end], seen)) <= cache_floats / 2)
      ++end;
    if (end - begin > 1) groups.push_back({begin, end});
    begin = std::max(end, begin + 1);
  }
  return groups;
}

int64_t RowsInCache(absl::Span<const FusedNodes> steps, int64_t row_floats,
                    int64_t cache_floats) {
  // A product with a matrix loses more on fewer rows than the cache gains.
  constexpr int64_t kRowsForAMatrix = 16;
  int64_t fewest = 1;
  int64_t widest = 1;
  for (const FusedNodes& step : steps) {
    for (const std::vector<Value>* values : {&step.in, &step.out}) {
      for (const Value value : *values) {
        if (value.has_rows()) {
          widest = std::max(widest, value.count());
        } else if (!step.elementwise && value.rank() == 2 &&
                   value.count() > cache_floats / 32) {
          fewest = kRowsForAMatrix;
        }
      }
    }
  }
  return std::max(cache_floats / (row_floats + widest), fewest);
}

}  // namespace lockstep::graph
