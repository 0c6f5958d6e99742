#include "common/os/progress_relay.h"

#include <atomic>
#include <thread>
#include <vector>

#include "absl/strings/str_cat.h"
#include "gmock/gmock.h"

namespace lockstep {
namespace {

TEST(ProgressRelayTest, DoesEveryItemOnce) {
  std::vector<int> times(1000);
  EXPECT_EQ(ForEachInParallel(times.size(), 4, NeverInterrupted,
                              [&](int64_t item, int, const Interrupted& stop) {
                                times[item] += stop() ? 0 : 1;
                                return absl::OkStatus();
                              }),
            absl::OkStatus());
  EXPECT_THAT(times, testing::Each(1));
}

TEST(ProgressRelayTest, ReportsTheFirstItemsErrorEvenIfItComesLast) {
  std::atomic<bool> second_failed = false;
  const absl::Status status = ForEachInParallel(
      2, 2, NeverInterrupted, [&](int64_t item, int, const Interrupted&) {
        if (item == 1) second_failed = true;
        while (!second_failed) std::this_thread::yield();
        return absl::InternalError(absl::StrCat(item));
      });
  EXPECT_EQ(status.message(), "0");
}

TEST(ProgressRelayTest,
     AnInterruptionIsAskedOnTheCallersThreadAndStopsTheHelpers) {
  const std::thread::id caller = std::this_thread::get_id();
  const absl::Status status = ForEachInParallel(
      9, 3, [&] { return std::this_thread::get_id() == caller; },
      [](int64_t, int, const Interrupted& stop) {
        while (!stop()) std::this_thread::yield();
        return absl::OkStatus();
      });
  EXPECT_TRUE(absl::IsCancelled(status));
}

}  // namespace
}  // namespace lockstep
