#include "common/job/monitor.h"

#include <cmath>
#include <string>

#include "gtest/gtest.h"

namespace lockstep {
namespace {

// The score of an epoch whose metric `name` is 2.
double Score(const std::string& name, const std::string& monitor,
             v1::EarlyStopping::Mode mode = v1::EarlyStopping::MODE_AUTO) {
  v1::EpochReport epoch;
  v1::MetricValue& metric = *epoch.add_metrics();
  metric.set_name(name);
  metric.set_value(2);
  return ScoreOf(epoch, monitor, mode);
}

TEST(MonitorTest, ErrorsShouldFallAndOtherMetricsRise) {
  for (const std::string prefix : {"", "val_"}) {
    for (const char* name : {"loss", "mae", "mse", "rmse"})
      EXPECT_EQ(Score(prefix + name, prefix + name), -2) << name;
    for (const char* name : {"accuracy", "top_k_accuracy", "auc", "precision",
                             "recall", "f1", "r2"})
      EXPECT_EQ(Score(prefix + name, prefix + name), 2) << name;
  }
}

TEST(MonitorTest, AnAliasHasTheDirectionOfItsMetric) {
  EXPECT_EQ(Score("val_mae", "val_mean_absolute_error"), -2);
  EXPECT_EQ(Score("accuracy", "ACC"), 2);
}

TEST(MonitorTest, TheModeOverridesTheDirection) {
  EXPECT_EQ(Score("loss", "loss", v1::EarlyStopping::MODE_MAX), 2);
  EXPECT_EQ(Score("auc", "auc", v1::EarlyStopping::MODE_MIN), -2);
}

TEST(MonitorTest, AMissingOrUnknownMetricIsNeverTheBest) {
  EXPECT_EQ(Score("loss", "val_loss"), -INFINITY);
  EXPECT_EQ(Score("hinge", "hinge"), -INFINITY);
}

}  // namespace
}  // namespace lockstep
