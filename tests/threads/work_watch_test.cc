#include "worker/daemon/work_watch.h"

#include <atomic>
#include <thread>

#include "gtest/gtest.h"

namespace lockstep::worker {
namespace {

TEST(WorkWatchTest, TellsComputingFromBlockedFromIdle) {
  enum Stage { kComputing, kBlocked, kEnding, kIdle, kDone };
  WorkWatch watch;
  std::atomic<Stage> stage = kComputing;
  const std::jthread working([&] {
    watch.Begin();
    while (stage == kComputing) {
    }
    stage.wait(kBlocked);
    watch.End();
    stage = kIdle;
    stage.wait(kIdle);
  });
  absl::Time now = absl::UnixEpoch();
  const auto look_until = [&](const auto& condition) {
    v1::Heartbeat heartbeat;
    do {
      now += absl::Seconds(1);
      heartbeat = watch.Look(now);
    } while (!condition(heartbeat));
    return heartbeat;
  };

  look_until([](const v1::Heartbeat& seen) {
    return seen.busy_seconds() > 10 && seen.blocked_seconds() == 0;
  });
  stage = kBlocked;
  const v1::Heartbeat blocked = look_until(
      [](const v1::Heartbeat& seen) { return seen.blocked_seconds() > 1000; });
  EXPECT_FALSE(blocked.worked());
  EXPECT_GT(blocked.busy_seconds(), blocked.blocked_seconds());
  stage = kEnding;
  stage.notify_all();
  look_until([&](const v1::Heartbeat&) { return stage == kIdle; });
  const v1::Heartbeat idle = watch.Look(now + absl::Hours(1));
  EXPECT_EQ(idle.busy_seconds() + idle.blocked_seconds(), 0);
  stage = kDone;
  stage.notify_all();
}

}  // namespace
}  // namespace lockstep::worker
