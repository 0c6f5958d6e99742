// The tests and benchmarks of common/kernels and common/nn, on a GPU. Without
// one, every command but `test-cpu` fails.
#include <iostream>
#include <string_view>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "common/kernels/cuda/cuda_device.h"
#include "common/kernels/cuda/matmul/tiles.h"
#include "common/kernels/devices.h"
#include "gmock/gmock.h"
#include "tests/bench/gpu_tiles.h"
#include "tests/bench/step_rates.h"
#include "tests/devices/simulated_gpu.h"
#include "tests/devices/test_devices.h"

namespace lockstep {
namespace {

constexpr std::string_view kUsage = R"(usage: gpu_check COMMAND

  test [OPTIONS]      run the tests (takes GoogleTest's options)
  test-cpu [OPTIONS]  run those that can with the CPU in the GPU's place
  bench [SECONDS]     print the rows/s of each workload, as lines of JSON
  tiles               time each tile shape on products of many sizes
)";

// The GPU as users get it, and then each tile shape twice. With many
// multiprocessors, lanes and an LSTM's rows are spread over blocks; with one,
// a block takes many.
std::vector<DeviceChoice> GpuDevices() {
  std::vector<DeviceChoice> choices = {
      {"cuda", [] { return OpenDevice("cuda", 1).value(); }}};
  for (int tile = 0; tile < cuda::kTileCount; ++tile) {
    for (const int multiprocessors : {1, 1024}) {
      const CudaOptions options = {.tile = tile,
                                   .multiprocessors = multiprocessors};
      choices.push_back(
          {absl::StrCat("cuda_tile", tile,
                        multiprocessors == 1 ? "_packed" : "_spread"),
           [options] { return NewCudaDevice(options).value(); }});
    }
  }
  return choices;
}

int ExitCode(const absl::Status& status) {
  if (!status.ok()) std::cerr << status.message() << '\n';
  return status.ok() ? 0 : 1;
}

// Shows on any machine that the program and its libraries are sound.
int TestOnCpu(int argc, char** argv) {
  TestOn({{"simulated_gpu", NewSimulatedGpu}});
  // These suites open the GPU by themselves.
  GTEST_FLAG_SET(filter, "-Gpu*");
  testing::InitGoogleMock(&argc, argv);
  return RUN_ALL_TESTS();
}

int Main(int argc, char** argv) {
  if (argc > 1 && std::string_view(argv[1]) == "test-cpu")
    return TestOnCpu(argc, argv);
  TestOn(GpuDevices());
  testing::InitGoogleMock(&argc, argv);
  const std::string_view command = argc > 1 ? argv[1] : "";
  double seconds = 1;
  if (command == "bench" && argc == 3 && absl::SimpleAtod(argv[2], &seconds))
    --argc;
  if (argc != 2 ||
      (command != "test" && command != "bench" && command != "tiles")) {
    std::cerr << kUsage;
    return 2;
  }

  const auto gpu = OpenDevice("cuda", 1);
  if (!gpu.ok()) return ExitCode(gpu.status());
  std::cerr << "On " << (*gpu)->Description() << '\n';
  if (command == "bench")
    return ExitCode(PrintStepRates(**gpu, absl::Seconds(seconds)));
  if (command == "tiles") return ExitCode(PrintTileTimes());
  return RUN_ALL_TESTS();
}

}  // namespace
}  // namespace lockstep

int main(int argc, char** argv) { return lockstep::Main(argc, argv); }
