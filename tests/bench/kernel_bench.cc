// The CPU kernels on all cores, at the workloads' sizes and at others.

#include <deque>
#include <memory>

#include "benchmark/benchmark.h"
#include "common/base/random.h"
#include "common/kernels/buffer.h"
#include "common/kernels/cpu/cpu_device.h"
#include "common/os/resource_limits.h"

namespace lockstep {
namespace {

class Bench {
 public:
  explicit Bench(benchmark::State& state) : state_(state) {}

  float* Values(int64_t count) {
    float* const values = buffers_.emplace_back(*device_, count).data();
    const Random random(buffers_.size(), Random::kWeights);
    for (int64_t i = 0; i < count; ++i) values[i] = random.Signed(i) / 8;
    return values;
  }

  template <typename Launches>
  void Measure(int64_t operations, const Launches& launches) {
    while (state_.KeepRunning()) launches(*device_);
    state_.counters["flops"] = {static_cast<double>(operations),
                                benchmark::Counter::kIsIterationInvariantRate};
  }

 private:
  benchmark::State& state_;
  const std::unique_ptr<Device> device_ = NewCpuDevice(UsableCores());
  std::deque<Buffer<float>> buffers_;
};

void DenseSizes(benchmark::Benchmark* cases) {
  cases->ArgNames({"rows", "inputs", "units"})->UseRealTime();
  cases->Args({1024, 11, 32})->Args({128, 5408, 64})->Args({128, 21632, 128});
  cases->Args({32, 384, 77})->Args({250, 1000, 300})->Args({512, 2048, 2048});
}

template <bool kBackward>
void Dense(benchmark::State& state) {
  const int64_t m = state.range(0);
  const int64_t k = state.range(kBackward ? 2 : 1);
  const int64_t n = state.range(kBackward ? 1 : 2);
  Bench bench(state);
  const float* const kernel = bench.Values(k * n);
  const MatMulArgs args = {.m = m,
                           .n = n,
                           .k = k,
                           .a = Operand::RowMajor(bench.Values(m * k), k),
                           .b = kBackward
                                    ? Operand::RowMajor(kernel, k).Transposed()
                                    : Operand::RowMajor(kernel, n),
                           .out = bench.Values(m * n)};
  bench.Measure(2 * m * n * k, [&](Device& device) { device.Launch(args); });
}
BENCHMARK(Dense<false>)->Name("DenseForward")->Apply(DenseSizes);
BENCHMARK(Dense<true>)->Name("DenseInputGradient")->Apply(DenseSizes);

void DenseWeightGradient(benchmark::State& state) {
  const int64_t rows = state.range(0);
  const int64_t m = state.range(1);
  const int64_t n = state.range(2);
  const int lanes = rows < 128 ? 2 : 8;
  Bench bench(state);
  const WeightGradientArgs args = {
      .m = m,
      .n = n,
      .a = Operand::RowMajor(bench.Values(rows * m), m).Transposed(),
      .b = bench.Values(rows * n),
      .lanes = {{lanes, {0, lanes}, 0, rows}, {0, lanes}},
      .out = bench.Values((m + 1) * n)};
  bench.Measure(2 * m * n * rows, [&](Device& device) { device.Launch(args); });
}
BENCHMARK(DenseWeightGradient)->Apply(DenseSizes);

// A 3 x 3 convolution in groups, on 16 square images that are already padded.
template <bool kWeightGradient>
void Grouped(benchmark::State& state) {
  constexpr int64_t kImages = 16;
  const int side = state.range(0);
  const int64_t channels = state.range(1);
  const int64_t groups = state.range(2);
  const int each = channels / groups;
  const int64_t line = (side + 2) * channels;
  const int64_t pixels = kImages * side * side;
  Bench bench(state);
  const Operand windows = {bench.Values(kImages * (side + 2) * line),
                           {(side + 2) * line, side, line, side, channels},
                           {line, 3, channels, each, 1}};
  float* const weights = bench.Values((9 * each + 1) * channels);
  float* const y = bench.Values(pixels * channels);
  Kernel kernel = GroupedMatMulArgs{groups,
                                    each,
                                    each,
                                    {.m = pixels,
                                     .n = each,
                                     .k = 9 * each,
                                     .a = windows,
                                     .b = Operand::RowMajor(weights, channels),
                                     .out = y}};
  if (kWeightGradient) {
    kernel =
        GroupedWeightGradientArgs{groups,
                                  each,
                                  {.m = 9 * each,
                                   .n = each,
                                   .a = windows.Transposed(),
                                   .b = y,
                                   .terms_per_row = pixels / kImages,
                                   .lanes = {{4, {0, 4}, 0, kImages}, {0, 4}},
                                   .out = weights}};
  }
  bench.Measure(18 * pixels * channels * each,
                [&](Device& device) { device.Launch(kernel); });
}

// Three depthwise layers of MobileNetV2, and a layer of ResNeXt.
void GroupedSizes(benchmark::Benchmark* cases) {
  cases->ArgNames({"side", "channels", "groups"})->UseRealTime();
  cases->Args({56, 144, 144})->Args({14, 384, 384})->Args({7, 960, 960});
  cases->Args({14, 512, 32});
}
BENCHMARK(Grouped<false>)->Name("GroupedForward")->Apply(GroupedSizes);
BENCHMARK(Grouped<true>)->Name("GroupedWeightGradient")->Apply(GroupedSizes);

// Forward and back through time, without the weights' gradient.
void Lstm(benchmark::State& state) {
  const int64_t rows = state.range(0);
  const int steps = state.range(1);
  const int units = state.range(2);
  constexpr int kInputs = 7;
  const int64_t cells = rows * steps * units;
  Bench bench(state);
  const LstmTape tape = {
      .rows = rows,
      .steps = steps,
      .inputs = kInputs,
      .units = units,
      .weights = bench.Values((kInputs + units + 1) * 4 * units),
      .joined = bench.Values(rows * steps * (kInputs + units)),
      .gates = bench.Values(4 * cells),
      .cells = bench.Values(cells)};
  const LstmForwardArgs forward = {tape, bench.Values(rows * steps * kInputs),
                                   bench.Values(rows * units)};
  const LstmBackwardArgs backward = {tape, bench.Values(rows * units),
                                     bench.Values(2 * rows * units)};
  bench.Measure(8 * cells * (kInputs + 2 * units), [&](Device& device) {
    device.Launch(forward);
    device.Launch(backward);
  });
}
BENCHMARK(Lstm)
    ->ArgNames({"rows", "steps", "units"})
    ->UseRealTime()
    ->Args({128, 48, 64})
    ->Args({32, 100, 50})
    ->Args({64, 30, 256});

}  // namespace
}  // namespace lockstep
