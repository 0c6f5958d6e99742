#include "worker/batch_feed.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "absl/strings/str_cat.h"
#include "common/job/job_rules.h"
#include "gmock/gmock.h"
#include "tests/small_jobs.h"

namespace lockstep::worker {
namespace {

using Row = std::pair<float, uint64_t>;  // The label, which numbers it, and the
                                         // dropout key.

// Each step of one pass, as the `workers` see it between them.
std::vector<std::vector<Row>> Pass(const v1::JobSpec& job, int64_t rows,
                                   int workers, int64_t pass) {
  v1::Plan plan;
  plan.set_lanes(job.lanes());
  plan.set_train_rows(rows);
  plan.mutable_encoding()->add_features();
  std::vector<std::vector<Row>> steps(StepsPerPass(job, rows));
  for (int worker = 0; worker < workers; ++worker) {
    const int first = worker * job.lanes() / workers;
    const LaneRange held = {first,
                            (worker + 1) * job.lanes() / workers - first};
    std::vector<LaneRows> lanes(held.count);
    for (int64_t row = 0; row < rows; ++row) {
      const int lane = row % job.lanes() - held.first;
      if (lane < 0 || lane >= held.count) continue;
      lanes[lane].train.features.push_back(-row);
      lanes[lane].train.labels.push_back(row);
    }
    BatchFeed feed(job, plan, held, lanes);
    std::vector<float> features(feed.max_rows());
    std::vector<float> labels(feed.max_rows());
    std::vector<uint64_t> keys(feed.max_rows());
    for (int64_t i = 0; i < std::ssize(steps); ++i) {
      const int64_t step = pass * std::ssize(steps) + i;
      EXPECT_LE(feed.TrainingLayout(step).rows(), feed.max_rows());
      feed.FillTraining(step, {absl::MakeSpan(features), absl::MakeSpan(labels),
                               absl::MakeSpan(keys)});
      for (int64_t slot = 0; slot < feed.TrainingLayout(step).rows(); ++slot) {
        EXPECT_EQ(features[slot], -labels[slot]);
        steps[i].emplace_back(labels[slot], keys[slot]);
      }
    }
  }
  return steps;
}

TEST(BatchFeedTest, APassHasEveryRowOnceWhoeverHoldsTheLanes) {
  for (int seed = 0; seed < 200; ++seed) {
    SCOPED_TRACE(seed);
    const Random random(seed, Random::kDeal);
    const int64_t rows = 1 + random.Below(0, 200);
    const int lanes = 1 << random.Below(1, 5);
    const v1::JobSpec job =
        SmallJob({absl::StrCat("lanes=", lanes),
                  absl::StrCat("batch_size=", 1 + random.Below(2, 70))});
    const auto steps = Pass(job, rows, 1, seed % 3);
    EXPECT_EQ(Pass(job, rows, 1 + random.Below(3, lanes), seed % 3), steps);

    std::vector<float> seen;
    for (const auto& step : steps) {
      EXPECT_EQ(step.size(),
                std::min(job.batch_size(), rows - std::ssize(seen)));
      for (const Row& row : step) seen.push_back(row.first);
    }
    std::ranges::sort(seen);
    std::vector<float> all(rows);
    std::iota(all.begin(), all.end(), 0);
    EXPECT_EQ(seen, all);
  }
}

TEST(BatchFeedTest, EachPassHasItsOwnOrderAndDropoutKeys) {
  const v1::JobSpec job = SmallJob({"lanes=2"});
  const Row first = Pass(job, 1000, 1, 0)[0][0];
  const Row second = Pass(job, 1000, 1, 1)[0][0];
  EXPECT_NE(first.first, second.first);
  EXPECT_NE(first.second, second.second);
}

}  // namespace
}  // namespace lockstep::worker
