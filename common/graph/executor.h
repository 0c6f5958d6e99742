// Runs a Program on a Device. It allocates nothing once it is made.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "absl/types/span.h"
#include "common/graph/chunks.h"
#include "common/graph/token_table.h"

namespace lockstep::graph {

// Called once the kernels for all of Memory::sums from `first` on have been
// launched. Sending those can then overlap with the rest of the backward pass.
using SumListener = std::function<void(int64_t first)>;

// Where a run's memory is. All of it is the device's.
struct Memory {
  absl::Span<float* const> arrays;  // Those of the program's bindings.
  // Chunks::WorkspaceFloats(). Leave it alone between the parts of a run.
  float* workspace = nullptr;
  // Program::sum_floats for each subtree of the lanes that are held.
  float* sums = nullptr;
  const uint64_t* row_keys = nullptr;  // For dropout.
  // For each of the program's exchanges, its floats for each subtree.
  absl::Span<float* const> statistics;
};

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
  // Some of the rows, and where their sums go.
  struct Chunk {
    LaneLayout layout;
    int64_t first_row = 0;
    absl::Span<const LaneRange> subtrees;
    float* sums = nullptr;
    bool carry = false;
    int stage = 0;
    // How far past the first subtree's a lane sum's result lies.
    int64_t sum_offset = 0;
  };

  // Leaves one subtree's sums in `sums`, however many chunks that takes.
  void SumSubtree(const Memory& memory, const LaneLayout& layout,
                  LaneRange subtree, float* sums, int spares_used);
  void RunChunk(const Memory& memory, const Chunk& chunk,
                const SumListener* listener);
  // Launches a lane sum for each of the chunk's subtrees, whose results lie
  // `stride` apart.
  void LaunchSums(const Step& step, const Memory& memory, const Chunk& chunk,
                  int64_t stride);
  // Launches a step on `rows` rows of the chunk, from `row` on.
  void Launch(const Step& step, const Memory& memory, const Chunk& chunk,
              int64_t row, int64_t rows);

  Device& device_;
  const Program& program_;
  const Chunks chunks_;
  const LaneRange held_;
  std::vector<LaneRange> subtrees_;
  std::vector<TokenTable> token_tables_;  // For each of the program's packings.
  std::vector<float*> pointers_;  // Those of the step that is being launched.
};

}  // namespace lockstep::graph
