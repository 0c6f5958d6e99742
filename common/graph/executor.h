// Runs a Program on a Device. It allocates nothing after its first run.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "absl/types/span.h"
#include "common/graph/chunks.h"
#include "common/graph/group_runner.h"
#include "common/graph/step_launcher.h"

namespace lockstep::graph {

// Called between the rows' steps. The kernels for all of Memory::sums from
// `first` on have been launched, so sending those can overlap with the rest of
// the backward pass.
using SumListener = std::function<void(int64_t first)>;

// A run has two parts:
//
//   RunRows(memory, layout);
//   ...replace the first subtree's sums by the totals of all lanes...
//   RunAfter(memory);
//
// If the program has exchanges and other workers hold lanes, RunStage() for
// each stage takes the place of RunRows(). Between two stages, replace the
// first subtree's statistics of that exchange by the totals of all lanes. No
// input changes before RunAfter(), so a run may be given up between any two
// calls.
//
// The device and the program must outlive it. If the program packs tokens,
// check the device's Wait() before the first run. Not thread-safe.
class Executor {
 public:
  Executor(Device& device, const Program& program, Chunks chunks,
           LaneRange held = {});

  // The layout must hold the executor's lanes. The listener is not called if
  // the rows take several chunks.
  void RunRows(const Memory& memory, const LaneLayout& layout,
               const SumListener* listener = nullptr);
  // The same for rows that are all in one lane.
  void RunRows(const Memory& memory, int64_t rows) {
    RunRows(memory, {.batch_rows = rows});
  }
  // One executor must run all of a step's stages, for it keeps the token
  // counts.
  void RunStage(int stage, const Memory& memory, const LaneLayout& layout,
                const SumListener* listener = nullptr);
  void RunAfter(const Memory& memory);

 private:
  void RunChunk(int stage, const Memory& memory, const Chunk& chunk,
                const SumListener* listener);
  void RunWithoutRows(const std::vector<Step>& steps, const Memory& memory);

  Device& device_;
  const Program& program_;
  const Chunks chunks_;
  const LaneRange held_;
  std::vector<LaneRange> subtrees_;
  StepLauncher launcher_;
  GroupRunner groups_;
};

}  // namespace lockstep::graph
