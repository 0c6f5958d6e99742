#include <algorithm>
#include <numeric>

#include "absl/strings/str_cat.h"
#include "common/job/job_rules.h"
#include "gmock/gmock.h"
#include "tests/worker/numbered_rows.h"

namespace lockstep::worker {
namespace {

// Each step of one pass and then the validation, as the `workers` see them
// between them.
std::vector<std::vector<SeenRow>> Pass(const v1::JobSpec& job,
                                       const v1::Plan& plan, int workers,
                                       int64_t pass,
                                       const ReadOptions& options = {}) {
  const int64_t count = StepsPerPass(job, plan.train_rows());
  std::vector<std::vector<SeenRow>> steps(count + 1);
  for (int worker = 0; worker < workers; ++worker) {
    const int first = worker * job.lanes() / workers;
    TestFeed feed(job, plan,
                  {first, (worker + 1) * job.lanes() / workers - first},
                  options);
    // One worker comes through the passes before it, and several start there.
    for (int64_t step = workers == 1 ? 0 : pass * count;
         step < (pass + 1) * count; ++step) {
      const std::vector<SeenRow> rows = feed.Step(step).value();
      for (const SeenRow& row : rows) {
        if (step >= pass * count) steps[step % count].push_back(row);
      }
    }
    for (const SeenRow& row : feed.Validation(pass))
      steps.back().emplace_back(row.first, 0);
  }
  std::ranges::sort(steps.back());
  return steps;
}

class BatchFeedTest : public testing::TestWithParam<bool> {
 protected:
  static std::string Path() {
    return GetParam() ? "data.stream=true" : "data.stream=false";
  }
};

TEST_P(BatchFeedTest, APassHasEveryRowOnceWhoeverHoldsTheLanes) {
  for (int seed = 0; seed < 120; ++seed) {
    SCOPED_TRACE(seed);
    const Random random(seed, Random::kRowsToLanes);
    const int64_t rows = 1 + random.Below(0, seed % 4 == 0 ? 3000 : 200);
    const int lanes = 1 << random.Below(1, 6);
    const NumberedRows files(rows, 1 + random.Below(4, 7), random.Fork(0));
    const v1::JobSpec job = files.Job(
        {Path(), "epochs=3", absl::StrCat("seed=", seed),
         absl::StrCat("lanes=", lanes),
         absl::StrCat("batch_size=", 1 + random.Below(2, 70)),
         absl::StrCat("data.shuffle_rows=", 1 + random.Below(5, 2 * rows)),
         absl::StrCat("data.validation_split=",
                      rows > 9 ? random.Below(6, 3) * 0.2 : 0)});
    const v1::Plan plan = PlanOf(job);
    ASSERT_EQ(plan.has_streaming(), GetParam());
    const auto steps = Pass(job, plan, 1, seed % 3);
    EXPECT_EQ(Pass(job, plan, std::min<int>(2 + random.Below(3, 3), lanes),
                   seed % 3, {.cache_bytes = 4000, .threads = 1 + seed % 2}),
              steps);

    std::vector<int64_t> seen;
    for (const auto& step : steps) {
      EXPECT_EQ(step.size(),
                &step == &steps.back()
                    ? plan.validation_rows()
                    : std::min(job.batch_size(),
                               plan.train_rows() - std::ssize(seen)));
      for (const SeenRow& row : step) seen.push_back(row.first);
    }
    std::ranges::sort(seen);
    std::vector<int64_t> all(rows);
    std::iota(all.begin(), all.end(), 0);
    EXPECT_EQ(seen, all);
  }
}

TEST_P(BatchFeedTest,
       EachPassHasItsOwnOrderAndDropoutKeysButTheSameValidation) {
  const NumberedRows files(1000, 2, Random(1, Random::kRowsToLanes));
  const v1::JobSpec job =
      files.Job({Path(), "lanes=2", "epochs=2", "data.validation_split=0.1"});
  const auto first = Pass(job, PlanOf(job), 1, 0);
  const auto second = Pass(job, PlanOf(job), 1, 1);
  EXPECT_NE(first[0][0].first, second[0][0].first);
  EXPECT_NE(first[0][0].second, second[0][0].second);
  EXPECT_EQ(first.back(), second.back());
}

INSTANTIATE_TEST_SUITE_P(, BatchFeedTest, testing::Bool(),
                         [](const auto& test) {
                           return test.param ? "Streamed" : "InMemory";
                         });

}  // namespace
}  // namespace lockstep::worker
