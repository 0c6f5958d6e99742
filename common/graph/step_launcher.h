// Finds the memory of a Program's steps for some of the rows, and launches
// them. The Executor (executor.h) decides which rows go when.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "common/graph/program.h"
#include "common/graph/token_table.h"

namespace lockstep::graph {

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

// Some rows that go through steps together, and where their sums go.
struct Chunk {
  LaneLayout layout;
  // Where the rows start in the caller's arrays, and in the workspace.
  int64_t first_row = 0;
  int64_t workspace_row = 0;
  absl::Span<const LaneRange> subtrees;
  // The lane sums from `first_sum` on, for the first of the subtrees.
  float* sums = nullptr;
  int64_t first_sum = 0;
  bool carry = false;
};

// How to sum over more rows than can go at once.
struct ChunkLimit {
  int64_t rows = 1;
  int64_t sum_floats = 0;
  // Room for that many for each subtree that may have to wait for its sibling.
  absl::Span<float> spare_sums;
};

// Leaves the sums over one of `whole`'s subtrees in `sums`, by calling `run`
// for chunks of it. They follow the lane tree, and carry a lane's chain from
// one to the next, so no bit changes. Their `workspace_row` counts on from
// `whole`'s.
void SumInChunks(Device& device, const Chunk& whole, LaneRange subtree,
                 float* sums, ChunkLimit limit,
                 absl::FunctionRef<void(const Chunk&)> run);

// left += right
void AddSums(Device& device, float* left, const float* right, int64_t count);

// Several threads may launch steps without packed tokens at once, each with a
// core of its own.
class StepLauncher {
 public:
  // Who computes, and where the values inside a group go.
  struct Core {
    Device& device;
    int index = 0;
    const Group* group = nullptr;
    // Each core has this many of the group's rows in the workspace.
    int64_t rows = 0;
  };

  // The workspace has room for `capacity` rows, and no chunk has over `rows`.
  StepLauncher(Device& device, const Program& program, int64_t rows,
               int64_t capacity);

  // A lane sum is launched once for each of the chunk's subtrees.
  void Launch(const Step& step, const Memory& memory, const Chunk& chunk,
              const Core& core);

 private:
  float* Locate(const Address& address, const Memory& memory,
                const Chunk& chunk, const Core& core) const;

  const Program& program_;
  const int64_t capacity_;
  std::vector<TokenTable> token_tables_;  // For each of the program's packings.
  // For each core, those of the step that it is launching.
  std::vector<std::vector<float*>> pointers_;
};

}  // namespace lockstep::graph
