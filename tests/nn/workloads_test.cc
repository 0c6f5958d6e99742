#include "tests/nn/workloads.h"

#include <map>

#include "common/base/digest.h"
#include "common/base/numerics_version.h"
#include "tests/kernels/test_devices.h"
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
        Replica::Create(
            device(), workload.build(), workload.build().InitialWeights(1),
            {workload.loss, layout.rows(), workload.optimizer, layout.held}));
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

INSTANTIATE_TEST_SUITE_P(All, WorkloadsTest, testing::ValuesIn(AllDevices()),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace lockstep
