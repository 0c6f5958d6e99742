#include "common/nn/metrics.h"

#include <algorithm>
#include <cmath>
#include <functional>

#include "common/base/random.h"
#include "common/kernels/formulas/scalar.h"
#include "gtest/gtest.h"

namespace lockstep {
namespace {

std::map<std::string, double> Measure(const Metrics& metrics,
                                      const std::vector<float>& outputs,
                                      const std::vector<float>& labels) {
  const std::vector<float> losses(labels.size(), 0.25);
  const Scores scores = {std::ssize(outputs) / std::ssize(labels), outputs,
                         labels, losses};
  std::vector<double> sums(metrics.sum_count());
  AucSketch sketch;
  metrics.Add(scores, 0, 1, absl::MakeSpan(sums), sketch);
  metrics.Add(scores, 1, labels.size(), absl::MakeSpan(sums), sketch);
  return metrics.Read(sums, sketch);
}

TEST(MetricsTest, AccuracyIgnoresOutputsThatNameNoClass) {
  const Metrics metrics({Loss::kCrossEntropy, 2}, {Metric::kAccuracy});
  EXPECT_EQ(
      Measure(metrics, {1, 2, 9, 3, 1, 0, 0, 5, 0, 4, 4, 0}, {1, 0, 0, 0}),
      (std::map<std::string, double>{{"accuracy", 0.75}, {"loss", 0.25}}));
}

TEST(MetricsTest, MaeIsInTheLabelsUnits) {
  const Metrics metrics({.label_scales = {100}}, {Metric::kMae});
  EXPECT_EQ(Measure(metrics, {1, -1}, {0.5, 1})["mae"], 125);
}

TEST(MetricsTest, AucIsTheShareOfPairsInTheRightOrder) {
  const Metrics binary({Loss::kBinaryCrossEntropy, 2},
                       {Metric::kAuc, Metric::kAccuracy});
  EXPECT_EQ(Measure(binary, {-2, -0.4, -0.6, 99}, {0, 0, 1, 1})["auc"], 0.75);
  EXPECT_EQ(Measure(binary, {0.001, 0.002}, {0, 1})["auc"], 1);
  // Both probabilities are 1.
  EXPECT_EQ(Measure(binary, {50, 60}, {0, 1})["auc"], 0.5);
  const Metrics two_outputs({Loss::kCrossEntropy, 2}, {Metric::kAuc});
  EXPECT_EQ(Measure(two_outputs, {5, 4, 0, 1}, {0, 1})["auc"], 1);
}

// Over all pairs, with ties as a half.
double ExactAuc(std::vector<float> negatives,
                const std::vector<float>& positives) {
  std::ranges::sort(negatives);
  double pairs = 0;
  for (const float score : positives) {
    const auto tied = std::ranges::equal_range(negatives, score);
    pairs += (tied.begin() - negatives.begin()) + tied.size() / 2.0;
  }
  return pairs / negatives.size() / positives.size();
}

TEST(AucSketchTest, StaysWithinItsBoundThroughSummariesAndRestores) {
  constexpr int kRows = 100'000;
  constexpr int kSize = 1024;
  // Each takes a row's rank, from 0 to 1, to its score.
  const std::function<float(float)> shapes[] = {
      [](float x) { return x; }, [](float x) { return 0.5F + x / 1e5F; },
      [](float x) { return std::exp(80 * (x - 1)); },
      [](float x) { return std::floor(3 * x) / 3; },
      [](float x) { return x < 0.2F ? x : 0.9F + x / 1e4F; }};
  const Random random(1, Random::kWeights);
  for (const auto& shape : shapes) {
    for (const bool sorted : {false, true}) {
      std::vector<float> scores[2];
      AucSketch whole(kSize);
      AucSketch lanes[2] = {AucSketch(kSize), AucSketch(kSize)};
      for (int row = 0; row < kRows; ++row) {
        const float rank = (sorted ? row : random.Below(row, kRows)) / 1e5F;
        const bool positive = random.Below(kRows + row, 1000) < 300 * rank;
        scores[positive].push_back(shape(rank));
        whole.Add(positive, shape(rank));
        lanes[row % 2].Add(positive, shape(rank));
      }
      const double exact = ExactAuc(scores[0], scores[1]);
      EXPECT_NEAR(whole.Area(), exact, 1.0 / kSize);

      AucSketch restored(kSize);
      restored.Restore(whole.Save());
      EXPECT_EQ(restored.Save(), whole.Save());
      EXPECT_EQ(restored.Area(), whole.Area());

      AucSketch merged;
      std::vector<double> summary(AucSketch::SummarySize(kRows / 2, kSize));
      for (const AucSketch& lane : lanes) {
        lane.Summarize(kSize, absl::MakeSpan(summary));
        merged.AddSummary(kSize, summary);
      }
      EXPECT_NEAR(merged.Area(), exact, 2.0 / kSize);
    }
  }
}

}  // namespace
}  // namespace lockstep
