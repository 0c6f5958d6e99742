// The sizes of chunks, and what the executor promises beyond its results.
#include "common/graph/executor.h"

#include <algorithm>
#include <utility>

#include "common/graph/ops.h"
#include "common/kernels/buffer.h"
#include "common/kernels/cpu/cpu_device.h"
#include "gmock/gmock.h"
#include "tests/graph/allocation_count.h"
#include "tests/graph/random_graph.h"
#include "tests/graph/workers.h"

namespace lockstep::graph::test {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using testing::Pair;

// The rows and the spare sums of each choice.
std::vector<std::pair<int64_t, int>> ChoicesFor(const Program& program,
                                                LaneRange held, int64_t rows) {
  std::vector<std::pair<int64_t, int>> choices;
  for (const Chunks& chunks : ChunkChoices(program, held, rows))
    choices.emplace_back(chunks.rows, chunks.spare_sums);
  return choices;
}

TEST(ChunkChoicesTest, GoFromAllRowsThroughSubtreesDownToOneRow) {
  // The subtrees are lanes 2 to 3 and 4 to 7, and a lane has up to 5 rows.
  EXPECT_THAT(ChoicesFor({}, {2, 6}, 28),
              ElementsAre(Pair(28, 0), Pair(20, 0), Pair(10, 1), Pair(5, 2),
                          Pair(3, 2), Pair(2, 2), Pair(1, 2)));
  EXPECT_THAT(ChoicesFor({}, {3, 1}, 0), ElementsAre(Pair(1, 0)));
}

TEST(ChunkChoicesTest, StopAtALaneIfTheProgramNeedsItWhole) {
  EXPECT_THAT(ChoicesFor({.needs_whole_lanes = true}, {0, 4}, 18),
              ElementsAre(Pair(18, 0), Pair(10, 1), Pair(5, 2)));
}

TEST(ChunkChoicesTest, AreAllRowsIfTheProgramHasAnExchange) {
  EXPECT_THAT(ChoicesFor({.exchanges = {Exchange()}}, {2, 6}, 28),
              ElementsAre(Pair(28, 0)));
}

// One worker that holds all of an example's lanes, with zeros for all inputs.
struct LoneWorker {
  LoneWorker(Device& device, const Compiled& compiled, int64_t chunk_rows)
      : batch(compiled.example.batch),
        chunks(
            Chunks::Of(compiled.program, batch.held, batch.rows(), chunk_rows)),
        executor(device, compiled.program, chunks, batch.held),
        workspace(device, chunks.WorkspaceFloats(compiled.program)),
        sums(device, compiled.program.sum_floats),
        keys(device, batch.rows()) {
    for (const Type& type : compiled.arrays) {
      arrays.push_back(
          buffers.emplace_back(device, compiled.example.SizeOf(type)).data());
    }
    for (const Exchange& exchange : compiled.program.exchanges) {
      statistics.push_back(
          buffers.emplace_back(device, exchange.floats).data());
    }
    memory = {arrays, workspace.data(), sums.data(), keys.data(), statistics};
  }

  LaneLayout batch;
  Chunks chunks;
  Executor executor;
  Buffer<float> workspace;
  Buffer<float> sums;
  Buffer<uint64_t> keys;
  std::vector<Buffer<float>> buffers;
  std::vector<float*> arrays;
  std::vector<float*> statistics;
  Memory memory;
};

TEST(ExecutorTest, TellsTheListenerWhichSumsAreReady) {
  Example e(1, 2, 4);
  const Value ones = e.Noise({{3}, Scope::kRow}) * 0 + 1;
  e.outputs.push_back(SumOverBatch(ones));
  e.outputs.push_back(WeightGradient(ones, Slice(ones, 0, 0, 2)));
  const Compiled compiled(e);
  const auto device = NewCpuDevice(1);
  const auto positions = [&](int64_t chunk_rows) {
    LoneWorker worker(*device, compiled, chunk_rows);
    std::vector<int64_t> heard;
    const SumListener listener = [&](int64_t first) {
      if (heard.empty() || heard.back() != first) heard.push_back(first);
      for (int i = 0; i < 9; ++i)
        EXPECT_EQ(worker.sums.data()[i], i < first ? 0 : 4);
    };
    worker.executor.RunRows(worker.memory, worker.batch, &listener);
    return heard;
  };
  EXPECT_THAT(positions(4), ElementsAre(9, 6, 0));
  EXPECT_THAT(positions(2), IsEmpty());
}

TEST(ExecutorTest, AllocatesNothingAfterTheFirstStep) {
  const auto device = NewCpuDevice(1);
  for (int seed = 0; seed < 50; ++seed) {
    const int64_t at_first = AllocationCount();
    const auto example = RandomExample(seed);
    ASSERT_GT(AllocationCount(), at_first);
    const Compiled compiled(*example, {.cache_floats = seed % 3 * 200});
    LoneWorker worker(*device, compiled, seed % 2 == 0 ? 1 : 100);
    const auto allocations_in_a_step = [&] {
      const int64_t before = AllocationCount();
      worker.executor.RunRows(worker.memory, worker.batch);
      worker.executor.RunAfter(worker.memory);
      return AllocationCount() - before;
    };
    allocations_in_a_step();
    EXPECT_EQ(allocations_in_a_step(), 0) << "seed " << seed;
  }
}

}  // namespace
}  // namespace lockstep::graph::test
