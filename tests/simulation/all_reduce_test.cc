#include "worker/core/all_reduce.h"

#include <vector>

#include "tests/simulation/tiny_jobs.h"
#include "tests/status_assertions.h"

namespace lockstep::worker {
namespace {

using simulation::MemoryHost;
using simulation::TinyJobs;
using simulation::TinyPlan;
using testing::ElementsAre;

struct Recorder final : Outlet {
  void ToCoordinator(v1::WorkerMessage message) override {
    parts.push_back(message.part());
  }
  void ToPeer(int /*place*/, const std::string& /*address*/,
              v1::PeerMessage /*message*/) override {
    ADD_FAILURE() << "there are no peers";
  }
  std::vector<v1::SumChunk> parts;
};

TEST(AllReduceTest, TheLastLayersChunksLeaveBeforeTheFirstLayerIsDone) {
  v1::TrainOrder order;
  *order.mutable_job() = TinyJobs()[0].spec;
  *order.mutable_plan() = TinyPlan(order.job());
  order.set_lane_count(2);
  order.set_chunk_bytes(8 * sizeof(float));
  MemoryHost host;
  ASSERT_OK_AND_ASSIGN(
      const auto trainer,
      Trainer::Create(**host.NewDevice(), order.job(), order.plan(), {0, 2},
                      *host.Load(order), {}));
  Recorder outlet;
  AllReduce exchange(order, 1, *trainer, outlet);

  // The first layer has the weights 0 to 15, and the last those up to 20.
  std::vector<size_t> sent_by_first_layer;
  ASSERT_OK(trainer->Compute({.gradients_ready = [&](int64_t first_weight) {
    if (first_weight == 0) sent_by_first_layer.push_back(outlet.parts.size());
    exchange.Offer(first_weight);
  }}));
  ASSERT_OK(exchange.Contribute());
  EXPECT_EQ(sent_by_first_layer.at(0), 1);

  std::vector<int> chunks;
  for (const v1::SumChunk& part : outlet.parts) {
    chunks.push_back(part.chunk());
    EXPECT_EQ(part.gradient(),
              CopyToCord(trainer->gradient(0).subspan(part.chunk() * 8, 8)));
  }
  EXPECT_THAT(chunks, ElementsAre(2, 1, 0));
}

}  // namespace
}  // namespace lockstep::worker
