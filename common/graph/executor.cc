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
      subtrees_(Subtrees(held)) {
  for (const int64_t length : program.token_lengths)
    token_tables_.emplace_back(device, chunks.rows, length);
  for (const auto* steps : {&program.before, &program.rows, &program.after}) {
    for (const Step& step : *steps) {
      pointers_.resize(
          std::max(pointers_.size(), step.in.size() + step.out.size()));
    }
  }
}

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
  if (stage == 0) {
    for (const Step& step : program_.before) Launch(step, memory, {}, 0, 1);
  }
  if (layout.rows() <= chunks_.rows) {
    return RunChunk(memory,
                    {.layout = layout,
                     .subtrees = subtrees_,
                     .sums = memory.sums,
                     .stage = stage},
                    listener);
  }
  CHECK(program_.exchanges.empty());
  for (size_t i = 0; i < subtrees_.size(); ++i) {
    SumSubtree(memory, layout, subtrees_[i],
               memory.sums + i * program_.sum_floats, 0);
  }
}

void Executor::RunAfter(const Memory& memory) {
  for (const Step& step : program_.after)
    Launch(step, memory, {.sums = memory.sums}, 0, 1);
}

void Executor::SumSubtree(const Memory& memory, const LaneLayout& layout,
                          LaneRange subtree, float* sums, int spares_used) {
  const int64_t first = layout.Start(subtree.first);
  const int64_t rows = layout.Start(subtree.end()) - first;
  if (rows <= chunks_.rows) {
    LaneLayout own = layout;
    own.held = subtree;
    return RunChunk(memory, {own, first, {&subtree, 1}, sums}, nullptr);
  }
  if (subtree.count == 1) {
    CHECK(!program_.needs_whole_lanes);
    for (int64_t done = 0; done < rows; done += chunks_.rows) {
      const LaneLayout part = {.batch_rows =
                                   std::min(chunks_.rows, rows - done)};
      RunChunk(memory, {part, first + done, {&part.held, 1}, sums, done > 0},
               nullptr);
    }
    return;
  }

  CHECK_LT(spares_used, chunks_.spare_sums);
  float* const right = memory.workspace + program_.fixed_floats +
                       program_.row_floats * chunks_.capacity() +
                       program_.sum_floats * spares_used;
  const int half = subtree.count / 2;
  SumSubtree(memory, layout, {subtree.first, half}, sums, spares_used);
  SumSubtree(memory, layout, {subtree.first + half, half}, right,
             spares_used + 1);
  device_.Launch(
      MapArgs{.count = program_.sum_floats,
              .input_count = 2,
              .instruction_count = 1,
              .inputs = {{sums}, {right}},
              .instructions = {{Function::kAdd, {0, 1, 0}, 0, sums}}});
}

void Executor::RunChunk(const Memory& memory, const Chunk& chunk,
                        const SumListener* listener) {
  const int64_t rows = chunk.layout.rows();
  const absl::Span<const Step> steps = program_.rows;
  for (int64_t row = 0; program_.cached_steps > 0 && row < rows;
       row += program_.cached_rows) {
    for (const Step& step : steps.first(program_.cached_steps)) {
      Launch(step, memory, chunk, row,
             std::min(program_.cached_rows, rows - row));
    }
  }
  const std::vector<Exchange>& exchanges = program_.exchanges;
  const size_t begin = chunk.stage == 0
                           ? program_.cached_steps
                           : exchanges[chunk.stage - 1].steps_before;
  const size_t end = chunk.stage < std::ssize(exchanges)
                         ? exchanges[chunk.stage].steps_before
                         : steps.size();
  int64_t first_ready = program_.sum_floats;
  for (const Step& step : steps.subspan(begin, end - begin)) {
    const Address& result = step.out[0];
    if (result.space == Address::kSums) {
      LaunchSums(step, memory, chunk, program_.sum_floats);
      first_ready = result.offset;
    } else if (result.space == Address::kStatistics) {
      LaunchSums(step, memory, chunk, exchanges[result.array].floats);
    } else {
      Launch(step, memory, chunk, 0, step.on_totals ? 1 : rows);
    }
    if (listener != nullptr) (*listener)(first_ready);
  }
}

void Executor::LaunchSums(const Step& step, const Memory& memory,
                          const Chunk& chunk, int64_t stride) {
  Chunk one = chunk;
  for (size_t i = 0; i < chunk.subtrees.size(); ++i) {
    one.subtrees = chunk.subtrees.subspan(i, 1);
    Launch(step, memory, one, 0, chunk.layout.rows());
    one.sum_offset += stride;
  }
}

void Executor::Launch(const Step& step, const Memory& memory,
                      const Chunk& chunk, int64_t row, int64_t rows) {
  const auto locate = [&](const Address& address) {
    switch (address.space) {
      case Address::kArray:
        return memory.arrays[address.array] + address.offset +
               (chunk.first_row + row) * address.row_floats;
      case Address::kFixed:
        return memory.workspace + address.offset;
      case Address::kRows:
        return memory.workspace + program_.fixed_floats +
               address.offset * chunks_.capacity() + row * address.row_floats;
      case Address::kStatistics:
        return memory.statistics[address.array] + address.offset;
      case Address::kSums:
        break;
    }
    return chunk.sums + address.offset;
  };
  float** const in = pointers_.data();
  float** const out = std::ranges::transform(step.in, in, locate).out;
  std::ranges::transform(step.out, out, locate);
  out[0] += chunk.sum_offset;
  Call call = {
      .device = device_,
      .rows = rows,
      .in = {in, step.in.size()},
      .out = {out, step.out.size()},
      .lanes = {chunk.layout,
                chunk.subtrees.empty() ? LaneRange() : chunk.subtrees[0],
                chunk.carry},
      .row_keys = memory.row_keys == nullptr
                      ? nullptr
                      : memory.row_keys + chunk.first_row + row};
  if (step.packing >= 0) {
    TokenTable& table = token_tables_[step.packing];
    if (step.counts_tokens) table.Count(rows, in[1], call.row_keys);
    call.rows = table.tokens().count;
    call.lanes.tokens = table.tokens();
    call.row_keys = table.keys();
  }
  step.launch(call);
}

}  // namespace lockstep::graph
