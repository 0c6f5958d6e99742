// Sizes that fill a GPU, which are too slow for the scalar reference. The CPU's
// kernels stand in for it.
#include <thread>

#include "absl/strings/str_cat.h"
#include "common/kernels/cpu/cpu_device.h"
#include "common/kernels/self_test/comparison.h"
#include "common/kernels/self_test/map_program.h"
#include "tests/devices/test_devices.h"
#include "tests/status_assertions.h"

namespace lockstep::self_test {
namespace {

class LargeKernelsTest : public DeviceTest {
 protected:
  void ExpectSameBits(const Case& one_case) {
    EXPECT_EQ(comparison_.Run(one_case), absl::OkStatus());
  }

 private:
  const std::unique_ptr<Device> cpu_ =
      NewCpuDevice(std::thread::hardware_concurrency());
  Comparison comparison_{*cpu_, device(), 4 << 20};
};

TEST_P(LargeKernelsTest, MatMul) {
  const int64_t sizes[][3] = {{1028, 516, 260},
                              {515, 389, 333},
                              {70'001, 3, 5},
                              {3, 70'001, 5},
                              {20, 12, 30'004}};
  for (const auto& [m, n, k] : sizes) {
    for (const bool transposed : {false, true}) {
      ExpectSameBits(
          {absl::StrCat(m, " x ", n, " x ", k), [&](Arrays& arrays) -> Kernels {
             return {MatMulArgs{.m = m,
                                .n = n,
                                .k = k,
                                .a = NoiseMatrix(arrays, m, k, false),
                                .b = NoiseMatrix(arrays, k, n, transposed),
                                .bias = arrays.Noise(n),
                                .activation = {Activation::kRelu},
                                .out = arrays.Noise(m * n)}};
           }});
    }
  }
}

TEST_P(LargeKernelsTest, WeightGradient) {
  struct Size {
    int64_t m, n;
    LaneLayout layout;
  };
  // The last two have more partial sums than the scratch memory holds.
  const Size sizes[] = {{12, 8, {4, {0, 4}, 1, 40'003}},
                        {71, 256, {16, {8, 8}, 11, 2001}},
                        {2048, 260, {64, {0, 64}, 60, 150}},
                        {383, 257, {1024, {0, 1024}, 5, 1100}}};
  for (const auto& [m, n, layout] : sizes) {
    ExpectSameBits(
        {absl::StrCat(m, " x ", n), [&](Arrays& arrays) -> Kernels {
           const int64_t terms = layout.rows();
           return {WeightGradientArgs{.m = m,
                                      .n = n,
                                      .a = NoiseMatrix(arrays, m, terms, true),
                                      .b = arrays.Noise(terms * n),
                                      .lanes = {layout, layout.held},
                                      .out = arrays.Noise((m + 1) * n)}};
         }});
  }
}

TEST_P(LargeKernelsTest, Lstm) {
  // Around the most units that shared memory holds, and with so many inputs
  // that it holds few rows.
  const LstmTape shapes[] = {{1101, 3, 7, 64, true},
                             {70, 5, 3, 117, false},
                             {70, 5, 3, 120, true},
                             {33, 4, 40, 256, true},
                             {200, 2, 2000, 4, false}};
  for (const LstmTape& shape : shapes) {
    ExpectSameBits({absl::StrCat(shape.units, " units"),
                    [&](Arrays& arrays) { return LstmPasses(arrays, shape); }});
  }
}

// With more tasks than a GPU runs at once, a task that relied on another of its
// stage would show.
TEST_P(LargeKernelsTest, PortableDefinitions) {
  ExpectSameBits({"a GRU", [](Arrays& arrays) {
                    return GruPasses(arrays, {16'001, 2, 11, false});
                  }});
  ExpectSameBits({"in place", [](Arrays& arrays) -> Kernels {
                    constexpr int kWidth = 1001;
                    float* const x = arrays.Noise(kWidth * kWidth);
                    MapProgram map(kWidth * kWidth);
                    const uint8_t row =
                        map.Read(arrays.Noise(kWidth), {2, {kWidth}, {1, 0}});
                    map.Apply(Function::kAdd, {map.Read(x), row}, x);
                    return {map.args()};
                  }});
}

INSTANTIATE_TEST_SUITE_P(All, LargeKernelsTest, testing::ValuesIn(AllDevices()),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace lockstep::self_test
