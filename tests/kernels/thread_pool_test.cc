#include "common/kernels/cpu/thread_pool.h"

#include <cfenv>
#include <latch>

#include "gmock/gmock.h"

namespace lockstep {
namespace {

TEST(ThreadPoolTest, RunsEveryTaskOnce) {
  ThreadPool pool(4);
  for (int round = 0; round < 3000; ++round) {
    std::vector<int> runs(round % 11);
    pool.Run(runs.size(), [&](int64_t task, int /*thread*/) { ++runs[task]; });
    ASSERT_THAT(runs, testing::Each(1));
  }
}

TEST(ThreadPoolTest, EveryThreadTakesPartWithTheDefaultRounding) {
  std::fesetround(FE_UPWARD);
  ThreadPool pool(3);
  std::latch all_present(3);
  std::vector<int> rounding(3, -1);
  pool.Run(3, [&](int64_t /*task*/, int thread) {
    rounding[thread] = std::fegetround();
    all_present.arrive_and_wait();
  });
  EXPECT_THAT(rounding, testing::Each(FE_TONEAREST));
}

}  // namespace
}  // namespace lockstep
