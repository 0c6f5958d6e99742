#include "common/job/monitor.h"

#include <cmath>
#include <string>
#include <vector>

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

TEST(MonitorTest, AnOutputsMetricHasTheDirectionOfItsLastWords) {
  EXPECT_EQ(Score("val_auc_head_loss", "val_auc_head_loss"), -2);
  EXPECT_EQ(Score("val_Loss_of_sale_auc", "val_loss_of_sale_AUC"), 2);
  EXPECT_EQ(Score("Stars_rmse", "stars_root_mean_squared_error"), -2);
  EXPECT_EQ(Score("kind_top_k_accuracy", "kind_top_k"), 2);
  EXPECT_EQ(Score("stars_rmse", "rmse"), -INFINITY);
}

TEST(MonitorTest, ANameWinsOverAnAliasAndALongAliasOverAShortOne) {
  const std::vector<std::string> names = {"a_sparse_accuracy", "a_accuracy",
                                          "a_binary_accuracy"};
  EXPECT_EQ(FindMonitored("a_binary_accuracy", names), 2);
  EXPECT_EQ(FindMonitored("a_sparse_categorical_accuracy", names), 1);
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
