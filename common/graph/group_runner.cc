#include "common/graph/group_runner.h"

#include <algorithm>
#include <bit>

namespace lockstep::graph {

bool GroupRunner::Run(const Group& group, const Memory& memory,
                      const Chunk& chunk, StepLauncher& launcher) {
  // A core is not worth waking for less than this part of a cache's worth.
  constexpr int64_t kSmallestPart = 32;
  const int cores = device_.cores();
  const int64_t all_rows = chunk.layout.rows();
  if (cores == 0 || all_rows < cores ||
      all_rows <=
          (cores == 1 ? group.rows : group.rows * cores / kSmallestPart))
    return false;
  // As the workspace's capacity does, this keeps the values on cache lines.
  int64_t rows = std::min(group.rows, capacity_ / cores);
  if (rows > 4 && rows < all_rows / cores) rows -= rows % 4;
  const auto steps = [&](const Chunk& part, int index, Device& core) {
    for (size_t i = group.begin; i < group.end; ++i) {
      launcher.Launch(program_.rows[i], memory, part,
                      {core, index, &group, rows});
    }
  };
  return group.sum_floats == 0 ? ShareRows(chunk, rows, steps)
                               : ShareLanes(group, chunk, rows, steps);
}

bool GroupRunner::IsEven(int64_t tasks) const {
  return tasks % device_.cores() == 0 || tasks >= int64_t{4} * device_.cores();
}

bool GroupRunner::ShareRows(const Chunk& chunk, int64_t rows, Steps steps) {
  const int64_t all = chunk.layout.rows();
  if (!IsEven(all)) return false;
  const int64_t at_once = rows * device_.cores();
  const int64_t tasks =
      std::min(all, (all + at_once - 1) / at_once * device_.cores());
  device_.RunOnCores(tasks, [&](int64_t task, int index, Device& core) {
    const int64_t first = all * task / tasks;
    steps({.layout = {.batch_rows = all * (task + 1) / tasks - first},
           .first_row = chunk.first_row + first,
           .workspace_row = chunk.workspace_row + first},
          index, core);
  });
  return true;
}

bool GroupRunner::ShareLanes(const Group& group, const Chunk& chunk,
                             int64_t rows, Steps steps) {
  // A task is a subtree of `width` lanes. Narrower ones even out cores of
  // unequal speed, and cost nothing while each still fills a cache.
  const LaneRange held = chunk.layout.held;
  const int cores = device_.cores();
  int width = std::ranges::min(chunk.subtrees, {}, &LaneRange::count).count;
  while (width > 1 && held.count / width < 4 * cores &&
         (!IsEven(held.count / width) ||
          (cores > 1 && chunk.layout.rows() / held.count * width >= 2 * rows)))
    width /= 2;
  const int tasks = held.count / width;
  if (!IsEven(tasks) || tasks > 16 * cores) return false;

  constexpr int64_t kLine = 16;
  const int64_t each = (group.sum_floats + kLine - 1) / kLine * kLine;
  const int64_t spares = std::countr_zero<unsigned>(width) * each;
  const int64_t floats = tasks * each + cores * spares;
  // A worker's estimate of its memory leaves these out.
  constexpr int64_t kMostFloats = 4 << 20;
  if (floats > kMostFloats) return false;
  if (std::ssize(sums_) < floats) sums_ = FloatPages(floats);
  // The first task of a subtree has that subtree's own sums.
  const auto sums_of = [&](int lane) {
    const auto own = std::ranges::find(chunk.subtrees, lane, &LaneRange::first);
    if (own == chunk.subtrees.end())
      return sums_.data() + (lane - held.first) / width * each;
    return chunk.sums + (own - chunk.subtrees.begin()) * program_.sum_floats +
           group.first_sum;
  };

  Chunk whole = chunk;
  whole.first_sum = group.first_sum;
  device_.RunOnCores(tasks, [&](int64_t task, int index, Device& core) {
    // The rows that earlier steps ended on are the likeliest to be in a cache.
    if (group.begin > 0) task = tasks - 1 - task;
    const int lane = held.first + static_cast<int>(task) * width;
    SumInChunks(core, whole, {lane, width}, sums_of(lane),
                {rows, group.sum_floats,
                 sums_.span().subspan(tasks * each + index * spares, spares)},
                [&](const Chunk& part) { steps(part, index, core); });
  });
  for (const LaneRange subtree : chunk.subtrees) {
    for (int half = width; half < subtree.count; half *= 2) {
      for (int lane = subtree.first; lane < subtree.end(); lane += 2 * half)
        AddSums(device_, sums_of(lane), sums_of(lane + half), group.sum_floats);
    }
  }
  return true;
}

}  // namespace lockstep::graph
