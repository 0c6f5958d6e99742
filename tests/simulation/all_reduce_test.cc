#include "worker/core/all_reduce.h"

#include <vector>

#include "tests/simulation/tiny_jobs.h"
#include "tests/status_assertions.h"

namespace lockstep::worker {
namespace {

using simulation::MemoryMachine;
using simulation::TinyJobs;
using simulation::TinyPlan;
using testing::ElementsAre;

TEST(AllReduceTest, TheLastLayersChunksLeaveBeforeTheFirstLayerIsDone) {
  v1::TrainOrder order;
  *order.mutable_job() = TinyJobs()[0].spec;
  *order.mutable_plan() = TinyPlan(order.job());
  order.set_lane_count(2);
  order.set_chunk_bytes(8 * sizeof(float));
  MemoryMachine machine;
  TrainingState state;
  ASSERT_OK_AND_ASSIGN(const auto rows, machine.OpenRows(order, nullptr));
  ASSERT_OK_AND_ASSIGN(const auto trainer,
                       Trainer::Create(**machine.NewDevice(), order.job(),
                                       order.plan(), {0, 2}, *rows, state));
  AllReduce all_reduce(order, *trainer);
  Effects sent;

  // The first layer has the weights 0 to 15, and the last those up to 20.
  std::vector<size_t> sent_by_first_layer;
  ASSERT_OK(trainer->Compute({.gradients_ready = [&](int64_t first_weight) {
    if (first_weight == 0)
      sent_by_first_layer.push_back(sent.to_coordinator.size());
    while (all_reduce.SendReadyChunk(first_weight, sent).value()) {
    }
  }}));
  ASSERT_OK(all_reduce.SendRest(sent));
  EXPECT_TRUE(sent.to_peers.empty());
  EXPECT_EQ(sent_by_first_layer.at(0), 1);

  std::vector<int> chunks;
  for (const v1::WorkerMessage& message : sent.to_coordinator) {
    const v1::SumChunk& part = message.part();
    chunks.push_back(part.chunk());
    if (part.chunk() == 0) continue;
    EXPECT_EQ(part.gradient(), CopyToCord(trainer->gradient(0).subspan(
                                   part.chunk() * 8 - 8, 8)));
  }
  EXPECT_THAT(chunks, ElementsAre(3, 2, 1, 0));
}

}  // namespace
}  // namespace lockstep::worker
