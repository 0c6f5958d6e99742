// Sizes that fill a GPU, which are too slow for the scalar reference. The CPU's
// kernels stand in for it.
#include <thread>

#include "absl/strings/str_cat.h"
#include "common/kernels/cpu/cpu_device.h"
#include "tests/kernels/same_bits.h"
#include "tests/kernels/test_devices.h"

namespace lockstep {
namespace {

class LargeKernelsTest : public DeviceTest {
 protected:
  void ExpectSameBits(const std::string& what, Kernels kernels) {
    ExpectSameBitsOn(*cpu_, device(), what, kernels);
  }

 private:
  const std::unique_ptr<Device> cpu_ =
      NewCpuDevice(std::thread::hardware_concurrency());
};

TEST_P(LargeKernelsTest, MatMul) {
  const int64_t sizes[][3] = {{1028, 516, 260},
                              {515, 389, 333},
                              {70'001, 3, 5},
                              {3, 70'001, 5},
                              {20, 12, 30'004}};
  for (const auto& [m, n, k] : sizes) {
    for (const bool transposed : {false, true}) {
      ExpectSameBits(absl::StrCat(m, " x ", n, " x ", k),
                     [&](Device& on, Arrays& arrays) {
                       on.MatMul({m,
                                  n,
                                  k,
                                  Matrix(arrays, m, k, false),
                                  Matrix(arrays, k, n, transposed),
                                  arrays.Noise(n),
                                  {Activation::kRelu},
                                  {},
                                  arrays.Noise(m * n)});
                     });
    }
  }
}

TEST_P(LargeKernelsTest, WeightGradient) {
  struct Case {
    int64_t m, n;
    LaneLayout layout;
  };
  // The last two have more partial sums than the scratch memory holds.
  const Case cases[] = {{12, 8, {4, {0, 4}, 1, 40'003}},
                        {71, 256, {16, {8, 8}, 11, 2001}},
                        {2048, 260, {64, {0, 64}, 60, 150}},
                        {383, 257, {1024, {0, 1024}, 5, 1100}}};
  for (const Case& c : cases) {
    ExpectSameBits(absl::StrCat(c.m, " x ", c.n), [&](Device& on,
                                                      Arrays& arrays) {
      const int64_t terms = c.layout.rows();
      on.WeightGradient({c.m, c.n, Matrix(arrays, c.m, terms, true),
                         arrays.Noise(terms * c.n), 1, c.layout, c.layout.held,
                         true, arrays.Noise((c.m + 1) * c.n)});
    });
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
    ExpectSameBits(
        absl::StrCat(shape.units, " units"),
        [&](Device& on, Arrays& arrays) { RunLstm(on, arrays, shape); });
  }
}

INSTANTIATE_TEST_SUITE_P(All, LargeKernelsTest, testing::ValuesIn(AllDevices()),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace lockstep
