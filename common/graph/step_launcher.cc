#include "common/graph/step_launcher.h"

#include <algorithm>

#include "glog/logging.h"

namespace lockstep::graph {

void SumInChunks(Device& device, const Chunk& whole, LaneRange subtree,
                 float* sums, ChunkLimit limit,
                 absl::FunctionRef<void(const Chunk&)> run) {
  const int64_t first = whole.layout.Start(subtree.first);
  const int64_t rows = whole.layout.Start(subtree.end()) - first;
  Chunk chunk = whole;
  chunk.layout.held = subtree;
  chunk.first_row += first;
  chunk.workspace_row += first;
  chunk.subtrees = {&chunk.layout.held, 1};
  chunk.sums = sums;
  if (rows <= limit.rows) return run(chunk);
  if (subtree.count == 1) {
    for (int64_t left = rows; left > 0; chunk.carry = true) {
      chunk.layout = {.batch_rows = std::min(limit.rows, left)};
      run(chunk);
      left -= chunk.layout.batch_rows;
      chunk.first_row += chunk.layout.batch_rows;
      chunk.workspace_row += chunk.layout.batch_rows;
    }
    return;
  }
  const int half = subtree.count / 2;
  SumInChunks(device, whole, {subtree.first, half}, sums, limit, run);
  CHECK_GE(std::ssize(limit.spare_sums), limit.sum_floats);
  float* const right = limit.spare_sums.data();
  limit.spare_sums.remove_prefix(limit.sum_floats);
  SumInChunks(device, whole, {subtree.first + half, half}, right, limit, run);
  AddSums(device, sums, right, limit.sum_floats);
}

void AddSums(Device& device, float* left, const float* right, int64_t count) {
  device.Launch(
      MapArgs{.count = count,
              .input_count = 2,
              .instruction_count = 1,
              .inputs = {{left}, {right}},
              .instructions = {{Function::kAdd, {0, 1, 0}, 0, left}}});
}

StepLauncher::StepLauncher(Device& device, const Program& program, int64_t rows,
                           int64_t capacity)
    : program_(program), capacity_(capacity) {
  for (const int64_t length : program.token_lengths)
    token_tables_.emplace_back(device, rows, length);
  size_t most = 0;
  for (const auto* steps : {&program.before, &program.rows, &program.after}) {
    for (const Step& step : *steps)
      most = std::max(most, step.in.size() + step.out.size());
  }
  // The rest keeps two cores from sharing a cache line.
  pointers_.assign(std::max(device.cores(), 1), std::vector<float*>(most + 8));
}

float* StepLauncher::Locate(const Address& address, const Memory& memory,
                            const Chunk& chunk, const Core& core) const {
  float* const rows = memory.workspace + program_.fixed_floats;
  switch (address.space) {
    case Address::kArray:
      return memory.arrays[address.array] + address.offset +
             chunk.first_row * address.row_floats;
    case Address::kFixed:
      return memory.workspace + address.offset;
    case Address::kRows:
      return rows + address.offset * capacity_ +
             chunk.workspace_row * address.row_floats;
    case Address::kGroup:
      return rows + core.group->offset * capacity_ +
             (core.index * core.group->row_floats + address.offset) * core.rows;
    case Address::kStatistics:
      return memory.statistics[address.array] + address.offset;
    case Address::kSums:
      break;
  }
  return chunk.sums + (address.offset - chunk.first_sum);
}

void StepLauncher::Launch(const Step& step, const Memory& memory,
                          const Chunk& chunk, const Core& core) {
  const auto locate = [&](const Address& address) {
    return Locate(address, memory, chunk, core);
  };
  float** const in = pointers_[core.index].data();
  float** const out = std::ranges::transform(step.in, in, locate).out;
  std::ranges::transform(step.out, out, locate);
  Call call = {.device = core.device,
               .rows = step.on_totals ? 1 : chunk.layout.rows(),
               .in = {in, step.in.size()},
               .out = {out, step.out.size()},
               .lanes = {chunk.layout, {}, chunk.carry},
               .row_keys = memory.row_keys == nullptr
                               ? nullptr
                               : memory.row_keys + chunk.first_row};
  if (step.packing >= 0) {
    TokenTable& table = token_tables_[step.packing];
    if (step.counts_tokens) table.Count(call.rows, in[1], call.row_keys);
    call.rows = table.tokens().count;
    call.lanes.tokens = table.tokens();
    call.row_keys = table.keys();
  }

  const Address& result = step.out[0];
  if (result.space != Address::kSums && result.space != Address::kStatistics)
    return step.launch(call);
  for (size_t i = 0; i < chunk.subtrees.size(); ++i) {
    if (i > 0) {
      out[0] += result.space == Address::kSums
                    ? program_.sum_floats
                    : program_.exchanges[result.array].floats;
    }
    call.lanes.subtree = chunk.subtrees[i];
    step.launch(call);
  }
}

}  // namespace lockstep::graph
