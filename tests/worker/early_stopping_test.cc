#include "common/train/early_stopping.h"

#include <utility>
#include <vector>

#include "common/job/job_rules.h"
#include "common/job/monitor.h"
#include "gtest/gtest.h"
#include "tests/small_jobs.h"

namespace lockstep {
namespace {

// The epochs run, and the one whose weights are kept.
std::pair<int, int> Stop(const std::string& options,
                         const std::vector<double>& values) {
  const v1::JobSpec job =
      SmallJob({"loss=bce", "metrics=auc", "data.validation_split=0.1",
                "early_stopping=" + options});
  EarlyStopping stopping(job);
  int epochs = 0;
  while (epochs < std::ssize(values) && !stopping.stopped()) {
    v1::EpochReport report;
    report.add_metrics()->set_name(
        MonitoredMetric(job, job.early_stopping().monitor()));
    report.mutable_metrics(0)->set_value(values[epochs]);
    report.set_epoch(++epochs);
    stopping.Observe(report);
  }
  return {epochs, stopping.kept_epoch()};
}

TEST(EarlyStoppingTest, FollowsKeras) {
  const std::vector<double> values = {5, 4, 4, 3.9, 6, 6, 1};
  EXPECT_EQ(Stop("{}", values), std::pair(3, 2));
  EXPECT_EQ(Stop("{patience: 1}", values), std::pair(3, 2));
  EXPECT_EQ(Stop("{patience: 2}", values), std::pair(6, 4));
  EXPECT_EQ(Stop("{patience: 3}", values), std::pair(7, 7));
  EXPECT_EQ(Stop("{patience: 2, min_delta: 0.5}", values), std::pair(4, 2));
  EXPECT_EQ(Stop("{patience: 2, start_from_epoch: 4}", values),
            std::pair(7, 7));
  EXPECT_EQ(Stop("{patience: 2, restore_best_weights: false}", values),
            std::pair(6, 0));
  EXPECT_EQ(Stop("{patience: 9, monitor: val_auc}", values), std::pair(7, 5));
  EXPECT_EQ(Stop("{patience: 2, mode: max}", values), std::pair(3, 1));
  EXPECT_EQ(Stop("", values), std::pair(7, 0));
}

}  // namespace
}  // namespace lockstep
