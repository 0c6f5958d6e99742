// What the CUDA device does besides arithmetic.
#include <algorithm>
#include <thread>
#include <vector>

#include "common/kernels/buffer.h"
#include "common/kernels/cuda/graphs.h"
#include "common/kernels/devices.h"
#include "common/kernels/self_test/map_program.h"
#include "common/kernels/self_test/self_test.h"
#include "tests/status_assertions.h"

namespace lockstep {
namespace {

using testing::Each;

// weights += gradients.
void Add(Device& gpu, const Mirror<float>& gradients,
         const Mirror<float>& weights) {
  self_test::MapProgram map(weights.size());
  map.Apply(Function::kAdd,
            {map.Read(weights.on_device()), map.Read(gradients.on_device())},
            weights.on_device());
  gpu.Launch(map.args());
}

void UploadAll(float value, Mirror<float>& array) {
  std::ranges::fill(array.host(), value);
  array.Upload(array.size());
}

absl::Span<const float> Read(Device& gpu, Mirror<float>& array) {
  array.Download(array.size());
  EXPECT_EQ(gpu.Wait(), absl::OkStatus());
  return array.host();
}

TEST(GpuDeviceTest, OpensGpusByNumber) {
  ASSERT_OK_AND_ASSIGN(const auto gpu, OpenDevice("cuda:0", 1));
  EXPECT_THAT(gpu->Description(), testing::EndsWith("cuda:0"));
  EXPECT_THAT(OpenDevice("cuda:99", 1), IsBadInput("there is no GPU 99"));
}

TEST(GpuDeviceTest, PassesTheSelfTest) {
  ASSERT_OK_AND_ASSIGN(const auto gpu, OpenDevice("cuda", 1));
  ASSERT_OK(SelfTest(*gpu));
}

// Other programs may be using the GPU, so this leaves them much room.
TEST(GpuDeviceTest, CanAllocateWhatItSaysIsFree) {
  ASSERT_OK_AND_ASSIGN(const auto gpu, OpenDevice("cuda", 1));
  const int64_t before = gpu->FreeBytes().value_or(0);
  ASSERT_GT(before, 0);
  const Buffer<char> half(*gpu, before / 2);
  ASSERT_OK(gpu->Wait());
  EXPECT_LT(gpu->FreeBytes().value_or(before), before / 4 * 3);
}

TEST(GpuDeviceTest, ZeroesMemoryThatWasUsedBefore) {
  ASSERT_OK_AND_ASSIGN(const auto gpu, OpenDevice("cuda", 1));
  // It keeps CUDA from handing the pages back, which would clear them.
  const Mirror<float> neighbour(*gpu, 1000);
  for (int turn = 0; turn < 3; ++turn) {
    Mirror<float> array(*gpu, 1000);
    EXPECT_THAT(array.host(), Each(0));
    EXPECT_THAT(Read(*gpu, array), Each(0));
    UploadAll(7, array);
  }
}

TEST(GpuDeviceTest, DownloadsAnyNumberOfBytes) {
  ASSERT_OK_AND_ASSIGN(const auto gpu, OpenDevice("cuda", 1));
  for (const int64_t count : {7, 8, 1 << 20}) {
    Mirror<char> bytes(*gpu, count + 4);
    std::ranges::fill(bytes.host(), 'x');
    bytes.Upload(bytes.size());
    ASSERT_OK(gpu->Wait());
    std::ranges::fill(bytes.host(), '.');
    bytes.Download(count);
    ASSERT_OK(gpu->Wait());
    EXPECT_EQ(std::ranges::count(bytes.host(), 'x'), count);
  }
}

TEST(GpuDeviceTest, KernelsWaitForALongUpload) {
  ASSERT_OK_AND_ASSIGN(const auto gpu, OpenDevice("cuda", 1));
  constexpr int64_t kSize = 16 << 20;
  Mirror<float> gradients(*gpu, kSize);
  Mirror<float> weights(*gpu, kSize);
  std::unique_ptr<Recording> recording;
  for (int step = 1; step <= 3; ++step) {
    UploadAll(step, gradients);
    gpu->Replay(recording, [&] { Add(*gpu, gradients, weights); });
    EXPECT_EQ(std::ranges::count(Read(*gpu, weights), step * (step + 1) / 2),
              kSize);
  }
}

TEST(GpuDeviceTest, KeepsOnlySoManyKernels) {
  ASSERT_OK_AND_ASSIGN(const auto gpu, OpenDevice("cuda", 1));
  Mirror<float> ones(*gpu, 1);
  Mirror<float> total(*gpu, 1);
  UploadAll(1, ones);
  // Replays five times, and returns how often the calls were really made.
  const auto replay = [&](std::unique_ptr<Recording>& recording,
                          size_t kernels) {
    int made = 0;
    for (int turn = 0; turn < 5; ++turn) {
      gpu->Replay(recording, [&] {
        ++made;
        for (size_t i = 0; i < kernels; ++i) Add(*gpu, ones, total);
      });
    }
    return made;
  };
  constexpr size_t kLimit = cuda::Graphs::kMaxKeptKernels;
  std::unique_ptr<Recording> empty;
  std::unique_ptr<Recording> large;
  std::unique_ptr<Recording> small;
  EXPECT_EQ(replay(empty, 0), 2);
  EXPECT_EQ(replay(large, kLimit), 2);
  EXPECT_EQ(replay(small, 1), 5);
  large.reset();
  EXPECT_EQ(replay(small, 1), 1);
  EXPECT_THAT(Read(*gpu, total), Each(5 * (kLimit + 2)));
}

TEST(GpuDeviceTest, ANewDeviceWorksAfterOneRanOutOfMemory) {
  for (const Device::Memory memory :
       {Device::Memory::kDevice, Device::Memory::kStaging}) {
    ASSERT_OK_AND_ASSIGN(const auto failed, OpenDevice("cuda", 1));
    const Buffer<float> too_large(*failed, int64_t{1} << 42, memory);
    // If this ran, its null pointers would break CUDA for the whole process.
    failed->Launch(CopyArgs{
        .count = 1000, .from = too_large.data(), .to = too_large.data()});
    EXPECT_THAT(failed->Wait(), FailsWith(absl::StatusCode::kResourceExhausted,
                                          memory == Device::Memory::kDevice
                                              ? "of GPU memory"
                                              : "of pinned host memory"));

    ASSERT_OK_AND_ASSIGN(const auto gpu, OpenDevice("cuda", 1));
    Mirror<float> array(*gpu, 1000);
    UploadAll(2, array);
    Mirror<float> total(*gpu, 1000);
    Add(*gpu, array, total);
    EXPECT_THAT(Read(*gpu, total), Each(2));
  }
}

TEST(GpuDeviceTest, ThreadsRecordAndAllocateOnTheirOwnDevicesAtOnce) {
  std::vector<std::jthread> threads;
  threads.reserve(3);
  for (int thread = 0; thread < 3; ++thread) {
    threads.emplace_back([] {
      ASSERT_OK_AND_ASSIGN(const auto gpu, OpenDevice("cuda", 1));
      for (int round = 0; round < 20; ++round) {
        Mirror<float> ones(*gpu, 100);
        Mirror<float> total(*gpu, 100);
        UploadAll(1, ones);
        std::unique_ptr<Recording> recording;
        for (int turn = 0; turn < 3; ++turn) {
          gpu->Replay(recording, [&] {
            for (int i = 0; i < 50; ++i) Add(*gpu, ones, total);
          });
        }
        EXPECT_THAT(Read(*gpu, total), Each(150));
      }
    });
  }
}

}  // namespace
}  // namespace lockstep
