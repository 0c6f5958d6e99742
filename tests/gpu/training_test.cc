// Training at full size on the GPU, against the CPU.
#include <string>
#include <thread>
#include <vector>

#include "common/base/digest.h"
#include "common/base/lane_tree.h"
#include "common/kernels/devices.h"
#include "tests/nn/workloads.h"
#include "tests/status_assertions.h"

namespace lockstep {
namespace {

constexpr int kSteps = 6;  // Each of the two batches replays a graph twice.

std::unique_ptr<Device> Open(std::string_view name) {
  return OpenDevice(name, std::thread::hardware_concurrency()).value();
}

std::unique_ptr<Replica> NewReplica(Device& device, const Workload& workload,
                                    const LaneLayout& layout) {
  return workload.NewReplica(device, layout.rows(), layout.held).value();
}

// The digests of each step's losses, and then of the weights. Each batch is
// copied while the one before it computes.
std::vector<std::string> Train(std::string_view device_name,
                               const Workload& workload, int64_t rows) {
  const int lanes = LanesForBatch(rows);
  const LaneLayout layout = {lanes, {0, lanes}, 0, rows};
  const auto device = Open(device_name);
  const auto replica = NewReplica(*device, workload, layout);
  std::vector<std::string> digests;
  FillWithNoise(workload, 0, rows, *replica);
  replica->Stage(rows);
  for (int step = 1; step <= kSteps; ++step) {
    replica->ForwardBackward(layout);
    replica->Update(step);
    FillWithNoise(workload, step, rows, *replica);
    replica->Stage(rows);
    digests.push_back(WeightDigest(replica->Finish().value().losses));
  }
  digests.push_back(WeightDigest(replica->ReadWeights().value()));
  return digests;
}

struct Worker {
  std::string device;
  LaneRange held;
};

// Trains as a cluster does, and returns the digest of each worker's weights.
// The batch does not divide by the lanes, so their rows differ from step to
// step.
std::vector<std::string> TrainTogether(const Workload& workload,
                                       const std::vector<Worker>& workers) {
  constexpr int kLanes = 8;
  const int64_t rows = workload.batch_size + 4;
  std::vector<std::unique_ptr<Device>> devices;
  std::vector<std::unique_ptr<Replica>> replicas;
  for (const Worker& worker : workers) {
    devices.push_back(Open(worker.device));
    replicas.push_back(NewReplica(*devices.back(), workload,
                                  {kLanes, worker.held, 0, rows + kLanes}));
  }
  const int64_t size = replicas[0]->programs().training.sum_floats;
  for (int step = 1; step <= kSteps; ++step) {
    std::vector<SubtreeSum<float>> sums;
    std::vector<float*> gradients;
    for (size_t i = 0; i < workers.size(); ++i) {
      const LaneLayout layout = {kLanes, workers[i].held,
                                 static_cast<int>(step * rows % kLanes), rows};
      FillWithNoise(workload, step * kLanes + i, layout.rows(), *replicas[i]);
      replicas[i]->Stage(layout.rows());
      replicas[i]->ForwardBackward(layout);
      float* values = replicas[i]->ReadGradients().value().data();
      gradients.push_back(values);
      for (const LaneRange subtree : replicas[i]->subtrees()) {
        sums.push_back({subtree, values});
        values += size;
      }
    }
    EXPECT_EQ(AddSiblings(absl::MakeSpan(sums), size), 1);
    for (size_t i = 0; i < workers.size(); ++i) {
      if (i > 0) std::copy_n(gradients[0], size, gradients[i]);
      replicas[i]->SetGradient();
      replicas[i]->Update(step);
    }
  }
  std::vector<std::string> digests;
  digests.reserve(replicas.size());
  for (const auto& replica : replicas)
    digests.push_back(WeightDigest(replica->ReadWeights().value()));
  return digests;
}

TEST(GpuTrainingTest, MatchesTheCpuAtFullAndLargeBatches) {
  for (const Workload& workload : Workloads()) {
    for (const int64_t rows : {workload.batch_size, 16 * workload.batch_size}) {
      EXPECT_EQ(Train("cuda", workload, rows), Train("cpu", workload, rows))
          << workload.name << " at " << rows << " rows";
    }
  }
}

TEST(GpuTrainingTest, SharesARunWithACpu) {
  for (const Workload& workload : Workloads()) {
    EXPECT_EQ(
        TrainTogether(workload,
                      {{"cuda", {0, 3}}, {"cpu", {3, 2}}, {"cuda", {5, 3}}}),
        TrainTogether(workload,
                      {{"cpu", {0, 3}}, {"cpu", {3, 2}}, {"cpu", {5, 3}}}))
        << workload.name;
  }
}

}  // namespace
}  // namespace lockstep
