#include "common/nn/metrics.h"

#include <cmath>

#include "common/kernels/scalar_math.h"
#include "gtest/gtest.h"

namespace lockstep {
namespace {

std::map<std::string, double> Measure(const Metrics& metrics,
                                      const std::vector<float>& outputs,
                                      const std::vector<float>& labels) {
  const std::vector<float> losses(labels.size(), 0.25);
  const Scores scores = {std::ssize(outputs) / std::ssize(labels), outputs,
                         labels, losses};
  std::vector<double> tally(metrics.tally_size());
  metrics.Add(scores, 0, 1, absl::MakeSpan(tally));
  metrics.Add(scores, 1, labels.size(), absl::MakeSpan(tally));
  return metrics.Read(tally, "val_");
}

TEST(MetricsTest, AccuracyIgnoresOutputsThatNameNoClass) {
  const Metrics metrics({Loss::kCrossEntropy, 2}, {Metric::kAccuracy});
  EXPECT_EQ(
      Measure(metrics, {1, 2, 9, 3, 1, 0, 0, 5, 0, 4, 4, 0}, {1, 0, 0, 0}),
      (std::map<std::string, double>{{"val_accuracy", 0.75},
                                     {"val_loss", 0.25}}));
}

TEST(MetricsTest, MaeIsInTheLabelsUnits) {
  const Metrics metrics({.label_scales = {100}}, {Metric::kMae});
  EXPECT_EQ(Measure(metrics, {1, -1}, {0.5, 1})["val_mae"], 125);
}

TEST(MetricsTest, AucIsTheShareOfPairsInTheRightOrder) {
  const Metrics binary({Loss::kBinaryCrossEntropy, 2},
                       {Metric::kAuc, Metric::kAccuracy});
  EXPECT_EQ(Measure(binary, {-2, -0.4, -0.6, 99}, {0, 0, 1, 1})["val_auc"],
            0.75);
  // Probabilities between the same two thresholds tie.
  EXPECT_EQ(Measure(binary, {0.001, 0.002}, {0, 1})["val_auc"], 0.5);
  const Metrics two_outputs({Loss::kCrossEntropy, 2}, {Metric::kAuc});
  EXPECT_EQ(Measure(two_outputs, {5, 4, 0, 1}, {0, 1})["val_auc"], 1);
}

TEST(MetricsTest, LossesHaveKerasValues) {
  const auto loss = [](Loss kind, float output, float label) {
    float value = 0;
    float slope = 0;
    scalar::PointLoss(kind, output, label, value, slope);
    return value;
  };
  EXPECT_EQ(loss({Loss::kSquaredError}, 1, 4), 9);
  EXPECT_EQ(loss({Loss::kAbsoluteError}, 1, 4), 3);
  EXPECT_EQ(loss({Loss::kHuber, 2}, 1, 2), 0.5);
  EXPECT_EQ(loss({Loss::kHuber, 2}, 1, 4), 4);
  EXPECT_NEAR(loss({Loss::kBinaryCrossEntropy}, 2, 1), std::log1p(std::exp(-2)),
              1e-7);
  EXPECT_EQ(loss({Loss::kBinaryCrossEntropy}, 200, 0), 200);
}

}  // namespace
}  // namespace lockstep
