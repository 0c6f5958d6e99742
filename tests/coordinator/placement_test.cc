#include "coordinator/scheduling/placement.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include "common/base/random.h"
#include "gmock/gmock.h"

namespace lockstep::coordinator {
namespace {

using testing::ElementsAre;
using testing::Pair;

// Workers whose steps take a known time, give or take 2%.
struct Machines {
  // Milliseconds for a lane, by worker, and for the exchange of two or more.
  std::vector<double> lane;
  double exchange = 0;
  // Workers beyond this many slow each other down, and worse.
  int cores = 1024;
  int lanes = 16;
  bool pinned = false;
  int memory = 1024;  // In lanes.

  Placement placement;
  LaneAssignment assignment;
  int64_t steps = 0;
  double seconds = 0;
  int changes = 0;
  int failures = 0;

  Placement::Offer Offer() const {
    Placement::Offer offer = {std::vector<WorkerId>(lane.size()), lanes,
                              pinned};
    std::iota(offer.workers.begin(), offer.workers.end(), 0);
    return offer;
  }

  double Busy(WorkerId worker) const {
    const double crowding =
        std::max(1.0, static_cast<double>(assignment.size()) / cores);
    return assignment.at(worker) * lane[worker] * std::pow(crowding, 1.3) /
           1000;
  }

  double Step() const {
    double slowest = 0;
    for (const auto& [worker, held] : assignment)
      slowest = std::max(slowest, Busy(worker));
    return slowest + (assignment.size() > 1 ? exchange / 1000 : 0);
  }

  void Reassign() {
    assignment = placement.Choose(Offer());
    placement.Begin(assignment, absl::Seconds(seconds));
    seconds += 0.3;
    ++changes;
    if (std::ranges::none_of(
            assignment, [&](const auto& held) { return held.second > memory; }))
      return;
    ASSERT_TRUE(placement.AbandonTrial());
    ++failures;
    Reassign();
  }

  // Of a run that has `all` steps.
  void TrainUntil(int64_t step, int64_t all) {
    const Random noise(1, Random::kShuffle);
    if (assignment.empty()) Reassign();
    while (steps < step) {
      const int64_t count = std::ceil(0.25 / Step());
      const double stretch = count * (1 + 0.02 * noise.Signed(steps));
      const absl::Duration now = absl::Seconds(seconds);
      steps += count;
      seconds += stretch * Step();
      bool measured = false;
      for (const auto& [worker, held] : assignment) {
        v1::Pace pace;
        pace.set_steps(count);
        pace.set_computing_seconds(stretch * Busy(worker));
        pace.set_waiting_seconds(stretch * (Step() - Busy(worker)));
        measured |= placement.Observe(worker, pace, now);
      }
      if (measured && placement.Review(Offer(), all - steps, now)) Reassign();
    }
  }

  void Train(int64_t all) { TrainUntil(all, all); }
};

TEST(PlacementTest, AssignsEveryLaneAndEvenlyBeforeItHasMeasured) {
  for (int workers = 1; workers <= 16; ++workers) {
    const LaneAssignment assignment =
        Placement().Choose(Machines{.lane = std::vector(workers, 1.0)}.Offer());
    int assigned = 0;
    for (const auto& [worker, lanes] : assignment) {
      EXPECT_THAT(lanes - 16 / workers, testing::AnyOf(0, 1));
      assigned += lanes;
    }
    EXPECT_EQ(assigned, 16);
  }
}

TEST(PlacementTest, ASlowWorkerGetsFewerLanes) {
  Machines machines = {.lane = {1, 4}, .exchange = 0.2};
  machines.Train(20'000);
  EXPECT_THAT(machines.assignment, ElementsAre(Pair(0, 13), Pair(1, 3)));
}

TEST(PlacementTest, AHopelessWorkerIsLeftSpareUnlessTheCountIsPinned) {
  Machines free = {.lane = {1, 40, 1}};
  free.Train(20'000);
  EXPECT_THAT(free.assignment, ElementsAre(Pair(0, 8), Pair(2, 8)));
  Machines pinned = {.lane = {1, 40, 1}, .pinned = true};
  pinned.Train(20'000);
  EXPECT_THAT(pinned.assignment, testing::Contains(Pair(1, 1)));
}

TEST(PlacementTest, ASlowNetworkLeavesTheFastestWorkerAlone) {
  Machines machines = {.lane = {0.2, 0.1, 0.2, 0.2}, .exchange = 20};
  machines.Train(2000);
  EXPECT_THAT(machines.assignment, ElementsAre(Pair(1, 16)));
}

TEST(PlacementTest, FindsOutThatWorkersShareCores) {
  Machines machines = {.lane = std::vector(8, 1.0), .cores = 2};
  machines.Train(100'000);
  EXPECT_EQ(machines.assignment.size(), 2);
}

TEST(PlacementTest, ATrialThatRunsOutOfMemoryIsNotRepeated) {
  Machines machines = {.lane = {1, 1}, .memory = 8};
  machines.Train(500'000);
  EXPECT_EQ(machines.failures, 1);
  EXPECT_THAT(machines.assignment, ElementsAre(Pair(0, 8), Pair(1, 8)));
  EXPECT_FALSE(machines.placement.AbandonTrial());
}

TEST(PlacementTest, AVerySlowNewcomerCostsLittleEvenWhenStepsAreLong) {
  Machines machines = {.lane = {125}};
  machines.TrainUntil(10, 5000);
  machines.lane.push_back(2500);
  machines.Train(5000);
  EXPECT_LT(machines.seconds, 1.05 * 5000 * 2);
}

TEST(PlacementTest, AShortRunIsNotDisturbed) {
  Machines machines = {.lane = {1, 1, 1, 1}};
  machines.Train(2000);
  EXPECT_EQ(machines.changes, 1);
}

TEST(PlacementTest, FollowsAWorkerThatSlowsDownAndRecovers) {
  Machines machines = {.lane = {1, 1}};
  machines.TrainUntil(10'000, 500'000);
  machines.lane[0] = 100;
  machines.TrainUntil(12'000, 500'000);
  EXPECT_THAT(machines.assignment, ElementsAre(Pair(1, 16)));
  machines.lane[0] = 1;
  machines.TrainUntil(100'000, 500'000);
  EXPECT_THAT(machines.assignment, ElementsAre(Pair(0, 8), Pair(1, 8)));
}

TEST(PlacementTest, AnAddedWorkerNeverCostsOverFivePercent) {
  int helped = 0;
  for (int seed = 0; seed < 300; ++seed) {
    SCOPED_TRACE(seed);
    const Random random(seed, Random::kRowsToLanes);
    uint64_t draws = 0;
    // From a tenth to ten times.
    const auto spread = [&] { return std::pow(10, random.Signed(draws++)); };
    Machines without = {
        .lane = {1}, .exchange = 4 * spread(), .cores = 1 << seed % 4};
    for (int i = 0; i < seed % 5; ++i) without.lane.push_back(spread());
    const int64_t steps = 10'000 * spread();
    without.TrainUntil(steps / 4, steps);
    Machines with = without;
    with.lane.push_back(spread());
    without.Train(steps);
    with.Train(steps);
    EXPECT_LE(with.seconds / with.steps,
              1.05 * without.seconds / without.steps);
    helped += with.seconds < 0.9 * without.seconds;
  }
  EXPECT_GT(helped, 30);
}

}  // namespace
}  // namespace lockstep::coordinator
