#include "tests/nn/workloads.h"

#include <map>

#include "common/base/digest.h"
#include "common/base/numerics_version.h"
#include "tests/devices/test_devices.h"
#include "tests/status_assertions.h"

namespace lockstep {
namespace {

using WorkloadsTest = DeviceTest;

TEST_P(WorkloadsTest, ReachTheirGoldenDigests) {
  static_assert(kNumericsVersion == 2, "new arithmetic needs new digests");
  const std::map<std::string, std::string> golden = {
      {"mlp", "368d43f4a87303e14fc6a87d08ec6f6d"},
      {"cnn", "994d4af6477ed15b159698291e3aecbe"},
      {"wide", "b14404fee62fa37b7f7b8b374fc62f88"},
      {"lstm", "fdf6c08bdcc24454bade71a948ed19de"}};
  for (const Workload& workload : Workloads()) {
    // Small enough for targets without FMA, and not a multiple of the lanes.
    const LaneLayout layout = {8, {0, 8}, 0, workload.batch_size / 16 + 3};
    ASSERT_OK_AND_ASSIGN(
        const auto replica,
        workload.NewReplica(device(), layout.rows(), layout.held));
    // The third step is the first to replay a recording.
    for (int step = 1; step <= 3; ++step) {
      FillWithNoise(workload, step, layout.rows(), *replica);
      replica->Stage(layout.rows());
      replica->ForwardBackward(layout);
      replica->Update(step);
      ASSERT_OK(replica->Finish());
    }
    ASSERT_OK_AND_ASSIGN(const auto weights, replica->ReadWeights());
    EXPECT_EQ(WeightDigest(weights), golden.at(workload.name)) << workload.name;
  }
}

// Their speed rests on this.
TEST(WorkloadPlansTest, ReachTheFusedKernels) {
  const auto names = [](const std::vector<graph::Step>& steps) {
    std::vector<std::string> all;
    all.reserve(steps.size());
    for (const graph::Step& step : steps) all.push_back(step.name);
    return all;
  };
  const auto training = [](const Workload& workload) {
    return StepPrograms::Of(workload.build(),
                            {{workload.loss}, workload.optimizer})
        ->training;
  };
  const graph::Program cnn = training(Workloads()[1]);
  EXPECT_THAT(
      names(cnn.rows),
      testing::ElementsAre(
          "convolution+add+relu", "max_pool", "matmul+add+relu", "matmul+add",
          "cross_entropy", "broadcast_to_rows", "cross_entropy_gradient",
          "weight_gradient+lane_sum", "matmul+relu_gradient",
          "weight_gradient+lane_sum", "matmul", "pool_gradient+relu_gradient",
          "convolution_weight_gradient+lane_sum"));
  EXPECT_THAT(names(cnn.after), testing::Each("fma"));

  // Neither the joined weights nor their gradients are copied, and each
  // tensor's step is one kernel that works in place.
  const graph::Program lstm = training(Workloads()[3]);
  EXPECT_THAT(lstm.before, testing::IsEmpty());
  EXPECT_EQ(lstm.after.size(), 5);
  EXPECT_EQ(lstm.fixed_floats, 0);
}

INSTANTIATE_TEST_SUITE_P(All, WorkloadsTest, testing::ValuesIn(AllDevices()),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace lockstep
