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
    while (all_reduce.SendReadyChunk(first_weight, sent)) {
    }
  }}));
  all_reduce.SendRest(sent);
  EXPECT_TRUE(sent.to_peers.empty());
  EXPECT_EQ(sent_by_first_layer.at(0), 1);

  std::vector<int> chunks;
  for (const v1::WorkerMessage& message : sent.to_coordinator) {
    const v1::SumChunk& part = message.part();
    chunks.push_back(part.chunk());
    EXPECT_EQ(part.gradient(),
              CopyToCord(trainer->gradient(0).subspan(part.chunk() * 8, 8)));
  }
  EXPECT_THAT(chunks, ElementsAre(2, 1, 0));
}

TEST(AllReduceTest, EachOwnChunksTotalLeavesBeforeTheNextIsAdded) {
  v1::TrainOrder order;
  *order.mutable_job() = TinyJobs()[0].spec;
  *order.mutable_plan() = TinyPlan(order.job());
  order.set_lane_count(2);
  order.set_chunk_bytes(8 * sizeof(float));
  order.add_peers()->set_lane_count(2);
  v1::Peer& other = *order.add_peers();
  other.set_first_lane(2);
  other.set_lane_count(2);
  MemoryMachine machine;
  TrainingState state;
  ASSERT_OK_AND_ASSIGN(const auto rows, machine.OpenRows(order, nullptr));
  ASSERT_OK_AND_ASSIGN(const auto trainer,
                       Trainer::Create(**machine.NewDevice(), order.job(),
                                       order.plan(), {0, 2}, *rows, state));
  ASSERT_OK(trainer->Compute({}));
  AllReduce all_reduce(order, *trainer);

  // The other worker was faster, so its parts of chunks 1 and 3 are here.
  Effects sent;
  for (const int chunk : {1, 3}) {
    v1::SumChunk part;
    part.set_chunk(chunk);
    part.set_first_lane(2);
    part.set_lane_count(2);
    part.set_gradient(
        CopyToCord(trainer->gradient(0).subspan((chunk - 1) * 8, 8)));
    ASSERT_OK(all_reduce.TakePart(part, sent));
  }
  all_reduce.SendRest(sent);
  EXPECT_EQ(sent.to_coordinator.size(), 1);

  for (const int chunk : {3, 1}) {
    ASSERT_TRUE(sent.sums_own_chunk);
    sent = {};
    ASSERT_OK(all_reduce.SumOwnChunk(sent));
    ASSERT_EQ(sent.to_peers.size(), 1);
    EXPECT_EQ(sent.to_peers[0].message.sum().chunk(), chunk);
  }
  EXPECT_FALSE(sent.sums_own_chunk);
}

}  // namespace
}  // namespace lockstep::worker
