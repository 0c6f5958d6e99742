#include "tests/bench/gpu_tiles.h"

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "common/base/random.h"
#include "common/kernels/buffer.h"
#include "common/kernels/cuda/cuda_device.h"
#include "common/kernels/cuda/matmul/tiles.h"

namespace lockstep {
namespace {

// A dense layer, or a 3 x 3 convolution of 28 x 28 images.
struct LayerSize {
  int64_t rows;
  int64_t inputs;
  int64_t outputs;
  int lanes;
  bool convolution = false;  // If so, `inputs` counts the channels.
};

constexpr LayerSize kLayers[] = {
    {1024, 11, 32, 16},      {16384, 32, 16, 16},    {128, 5408, 64, 8},
    {2048, 5408, 64, 16},    {128, 21632, 128, 8},   {2048, 21632, 128, 16},
    {6144, 71, 256, 8},      {98304, 71, 256, 16},   {256, 784, 256, 16},
    {512, 1024, 1024, 16},   {4096, 2048, 2048, 16}, {128, 1, 32, 8, true},
    {2048, 1, 32, 16, true}, {128, 32, 64, 8, true}};
constexpr int64_t kArrayFloats = 48 << 20;  // Enough for each of them.

enum Pass { kForward, kInputGradient, kWeightGradient };

void Run(Device& gpu, const LayerSize& size, Pass pass, const float* x,
         const float* weights, float* out) {
  const int64_t pixels = size.convolution ? 26 * 26 : 1;
  const int64_t m = size.rows * pixels;
  const int64_t n = size.outputs;
  const int64_t k = size.inputs * (size.convolution ? 9 : 1);
  const int64_t line = 28 * size.inputs;
  const Operand a =
      size.convolution
          ? Operand{x,
                    {28 * line, 26, line, 26, size.inputs},
                    {line, 1, 0, static_cast<int>(3 * size.inputs), 1}}
          : Operand::RowMajor(x, k);
  const Operand b = Operand::RowMajor(weights, n);
  constexpr Activation kRelu = {Activation::kRelu};
  if (pass == kForward) {
    gpu.Launch(MatMulArgs{m, n, k, a, b, weights, kRelu, {}, out});
  } else if (pass == kInputGradient) {
    gpu.Launch(MatMulArgs{m,
                          k,
                          n,
                          Operand::RowMajor(x, n),
                          b.Transposed(),
                          nullptr,
                          {},
                          {kRelu, x},
                          out});
  } else {
    const LaneRange all = {0, size.lanes};
    gpu.Launch(WeightGradientArgs{k,
                                  n,
                                  a.Transposed(),
                                  weights,
                                  pixels,
                                  {{size.lanes, all, 0, size.rows}, all},
                                  true,
                                  out});
  }
}

absl::StatusOr<double> Microseconds(Device& gpu,
                                    absl::FunctionRef<void()> kernel) {
  constexpr int kRepeats = 4;
  std::unique_ptr<Recording> recording;
  absl::Duration time;
  // The first two turns record.
  for (int turn = 0; turn < 3; ++turn) {
    const absl::Time start = absl::Now();
    gpu.Replay(recording, [&] {
      for (int i = 0; i < kRepeats; ++i) kernel();
    });
    ABSL_RETURN_IF_ERROR(gpu.Wait());
    time = absl::Now() - start;
  }
  return absl::ToDoubleMicroseconds(time) / kRepeats;
}

}  // namespace

absl::Status PrintTileTimes() {
  std::vector<std::unique_ptr<Device>> gpus(cuda::kTileCount + 1);
  ABSL_ASSIGN_OR_RETURN(gpus[0], NewCudaDevice({}));
  absl::PrintF("%-28s%8s", "", "planned");
  for (int tile = 0; tile < cuda::kTileCount; ++tile) {
    ABSL_ASSIGN_OR_RETURN(gpus[tile + 1], NewCudaDevice({.tile = tile}));
    absl::PrintF("%8s", absl::StrFormat("%dx%d", cuda::kTiles[tile].rows,
                                        cuda::kTiles[tile].columns));
  }
  Mirror<float> noise(*gpus[0], 2 * kArrayFloats);
  const Buffer<float> out(*gpus[0], kArrayFloats);
  ABSL_RETURN_IF_ERROR(gpus[0]->Wait());
  const Random random(0, Random::kWeights);
  for (int64_t i = 0; i < noise.size(); ++i) noise.host()[i] = random.Signed(i);
  noise.Upload(noise.size());
  ABSL_RETURN_IF_ERROR(gpus[0]->Wait());

  constexpr const char* kPassNames[] = {"y", "dx", "dw"};
  for (const LayerSize& size : kLayers) {
    for (const Pass pass : {kForward, kInputGradient, kWeightGradient}) {
      // A convolution's dx is another convolution's y.
      if (size.convolution && pass == kInputGradient) continue;
      absl::PrintF("\n%-5s%6d %6d %5d %-3s",
                   size.convolution ? "conv" : "dense", size.rows, size.inputs,
                   size.outputs, kPassNames[pass]);
      for (const auto& gpu : gpus) {
        ABSL_ASSIGN_OR_RETURN(const double time, Microseconds(*gpu, [&] {
                                Run(*gpu, size, pass, noise.on_device(),
                                    noise.on_device() + kArrayFloats,
                                    out.data());
                              }));
        absl::PrintF("%8.1f", time);
      }
    }
  }
  absl::PrintF("\n");
  return absl::OkStatus();
}

}  // namespace lockstep
