// The rate of fused multiply-adds that nothing holds up, which no kernel can
// pass.
#include "benchmark/benchmark.h"
#include "common/os/resource_limits.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tests/bench/fma_peak.cc"
#include "hwy/foreach_target.h"
// Must follow foreach_target.h.
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace lockstep::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

// Returns the number of operations.
int64_t SpinOnTarget(float seed, float& result) {
  // Enough chains to fill two units with a latency of five cycles.
  constexpr int kChains = 12;
  constexpr int64_t kRounds = 100'000;
  const hn::ScalableTag<float> d;
  const auto factor = hn::Set(d, seed);
  hn::Vec<decltype(d)> sums[kChains];
  for (int i = 0; i < kChains; ++i) sums[i] = hn::Set(d, seed + i);
  for (int64_t round = 0; round < kRounds; ++round) {
    HWY_UNROLL(12)
    for (auto& sum : sums) sum = hn::MulAdd(sum, factor, factor);
  }
  HWY_UNROLL(12)
  for (const auto& sum : sums) result += hn::GetLane(sum);
  return 2 * kRounds * kChains * hn::Lanes(d);
}

}  // namespace lockstep::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lockstep {
HWY_EXPORT(SpinOnTarget);
namespace {

void FmaPeak(benchmark::State& state) {
  float seed = 0.5;
  float result = 0;
  double operations = 0;
  while (state.KeepRunning()) {
    benchmark::DoNotOptimize(seed);
    operations += HWY_DYNAMIC_DISPATCH(SpinOnTarget)(seed, result);
    benchmark::DoNotOptimize(result);
  }
  state.counters["flops"] = {operations, benchmark::Counter::kIsRate};
}
BENCHMARK(FmaPeak)->Threads(UsableCores())->UseRealTime();

}  // namespace
}  // namespace lockstep
#endif
