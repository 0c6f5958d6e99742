#include "common/graph/executor.h"

#include <algorithm>

#include "glog/logging.h"

namespace lockstep::graph {

Executor::Executor(Device& device, const Program& program, Chunks chunks,
                   LaneRange held)
    : device_(device),
      program_(program),
      chunks_(chunks),
      held_(held),
      subtrees_(Subtrees(held)),
      launcher_(device, program, chunks.rows, chunks.capacity()),
      groups_(device, program, chunks.capacity()) {}

void Executor::RunRows(const Memory& memory, const LaneLayout& layout,
                       const SumListener* listener) {
  // All lanes make one subtree, whose statistics are the totals already.
  CHECK(program_.exchanges.empty() || held_.count == layout.lanes);
  for (int stage = 0; stage < program_.stages(); ++stage)
    RunStage(stage, memory, layout, listener);
}

void Executor::RunStage(int stage, const Memory& memory,
                        const LaneLayout& layout, const SumListener* listener) {
  CHECK(layout.held == held_ && stage < program_.stages());
  if (stage == 0) RunWithoutRows(program_.before, memory);
  const Chunk whole = {
      .layout = layout, .subtrees = subtrees_, .sums = memory.sums};
  if (layout.rows() <= chunks_.rows)
    return RunChunk(stage, memory, whole, listener);

  CHECK(program_.exchanges.empty());
  const int64_t sums = program_.sum_floats;
  float* const spares = memory.workspace + program_.fixed_floats +
                        program_.row_floats * chunks_.capacity();
  for (size_t i = 0; i < subtrees_.size(); ++i) {
    SumInChunks(
        device_, whole, subtrees_[i], memory.sums + i * sums,
        {chunks_.rows, sums, absl::Span(spares, sums * chunks_.spare_sums)},
        [&](Chunk chunk) {
          CHECK(!program_.needs_whole_lanes || !chunk.carry);
          chunk.workspace_row = 0;
          RunChunk(stage, memory, chunk, nullptr);
        });
  }
}

void Executor::RunAfter(const Memory& memory) {
  RunWithoutRows(program_.after, memory);
}

void Executor::RunWithoutRows(const std::vector<Step>& steps,
                              const Memory& memory) {
  for (const Step& step : steps) {
    launcher_.Launch(step, memory,
                     {.layout = {.batch_rows = 1}, .sums = memory.sums},
                     {device_});
  }
}

void Executor::RunChunk(int stage, const Memory& memory, const Chunk& chunk,
                        const SumListener* listener) {
  const std::vector<Exchange>& exchanges = program_.exchanges;
  size_t next = stage == 0 ? 0 : exchanges[stage - 1].steps_before;
  const size_t end = stage < std::ssize(exchanges)
                         ? exchanges[stage].steps_before
                         : program_.rows.size();
  auto group = std::ranges::upper_bound(program_.groups, next, {}, &Group::end);
  int64_t first_ready = program_.sum_floats;
  while (next < end) {
    const Group* const own =
        group != program_.groups.end() && group->begin <= next ? &*group
                                                               : nullptr;
    if (own && own->begin == next &&
        groups_.Run(*own, memory, chunk, launcher_)) {
      next = own->end;
      if (own->sum_floats > 0) first_ready = own->first_sum;
    } else {
      const Step& step = program_.rows[next++];
      launcher_.Launch(step, memory, chunk,
                       {device_, 0, own, chunks_.capacity()});
      if (step.out[0].space == Address::kSums) first_ready = step.out[0].offset;
    }
    if (own && next == own->end) ++group;
    if (listener != nullptr) (*listener)(first_ready);
  }
}

}  // namespace lockstep::graph
