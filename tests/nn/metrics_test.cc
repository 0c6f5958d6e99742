#include "common/nn/metrics.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>

#include "common/base/random.h"
#include "common/kernels/formulas/scalar.h"
#include "gtest/gtest.h"

namespace lockstep {
namespace {

using Figures = std::map<std::string, double>;

// Adds the first row and then the others.
Figures Measure(const Metrics& metrics, const Scores& scores) {
  std::vector<double> sums(metrics.sum_count());
  std::vector<AucSketch> sketches(metrics.sketch_count());
  metrics.Add(scores, 0, 1, absl::MakeSpan(sums), absl::MakeSpan(sketches));
  metrics.Add(scores, 1, std::ssize(scores.labels) / scores.label_width,
              absl::MakeSpan(sums), absl::MakeSpan(sketches));
  const NamedValues values = metrics.Read(sums, sketches);
  return {values.begin(), values.end()};
}

Figures Measure(const OutputMetrics& only, const std::vector<float>& outputs,
                const std::vector<float>& labels, double loss_weight = 1) {
  const std::vector<float> losses(labels.size(), 0.25);
  const int64_t each = only.meaning().labels();
  const int64_t width = std::ssize(outputs) / (std::ssize(labels) / each);
  const OutputPlace place = {.width = width, .labels = each};
  return Measure(Metrics({{only, "", loss_weight}}),
                 {width, outputs, labels, losses, {}, each, {&place, 1}});
}

TEST(MetricsTest, AccuracyIgnoresOutputsThatNameNoClass) {
  const OutputMetrics metrics({Loss::kCrossEntropy, 2}, {Metric::kAccuracy});
  EXPECT_EQ(
      Measure(metrics, {1, 2, 9, 3, 1, 0, 0, 5, 0, 4, 4, 0}, {1, 0, 0, 0}),
      (std::map<std::string, double>{{"accuracy", 0.75}, {"loss", 0.25}}));
}

TEST(MetricsTest, MaeIsInTheLabelsUnits) {
  const OutputMetrics metrics({.columns = {{.scale = 100}}}, {Metric::kMae});
  EXPECT_EQ(Measure(metrics, {1, -1}, {0.5, 1})["mae"], 125);
}

TEST(MetricsTest, AucIsTheShareOfPairsInTheRightOrder) {
  const OutputMetrics binary({Loss::kBinaryCrossEntropy, 2},
                             {Metric::kAuc, Metric::kAccuracy});
  EXPECT_EQ(Measure(binary, {-2, -0.4, -0.6, 99}, {0, 0, 1, 1})["auc"], 0.75);
  EXPECT_EQ(Measure(binary, {0.001, 0.002}, {0, 1})["auc"], 1);
  // Both probabilities are 1.
  EXPECT_EQ(Measure(binary, {50, 60}, {0, 1})["auc"], 0.5);
  const OutputMetrics two_outputs({Loss::kCrossEntropy, 2}, {Metric::kAuc});
  EXPECT_EQ(Measure(two_outputs, {5, 4, 0, 1}, {0, 1})["auc"], 1);
}

TEST(MetricsTest, AnArrayIsPooledInAsFewSumsAsANumber) {
  constexpr int kValues = 19;
  const std::vector<Metric> wanted = {Metric::kMae, Metric::kMse, Metric::kR2};
  const OutputMetrics array({.columns = {{2, kValues}}}, wanted);
  const OutputMetrics number({.columns = {{2, 1}}}, wanted);
  EXPECT_EQ(array.sum_count(), number.sum_count());
  std::vector<float> outputs(3 * kValues);
  std::vector<float> labels(outputs.size());
  const Random random(1, Random::kWeights);
  for (size_t i = 0; i < labels.size(); ++i) {
    labels[i] = random.Below(i, 100) / 8.0F;
    outputs[i] = labels[i] + random.Below(1000 + i, 9) / 4.0F - 1;
  }
  Figures pooled = Measure(array, outputs, labels);
  for (const auto& [name, value] : Measure(number, outputs, labels))
    EXPECT_NEAR(pooled[name], value, 1e-12) << name;
}

TEST(MetricsTest, SoftLabelsCountAsTheirLikeliestClass) {
  const OutputMetrics classes(
      {Loss::kCrossEntropy, 3, {{1, 3}}, /*soft_labels=*/true, /*top_k=*/2},
      {Metric::kAccuracy, Metric::kTopK, Metric::kRecall});
  EXPECT_EQ(
      Measure(classes, {0, 2, 1, 0, 2, 1, 0, 2, 1, 5, 0, 0},
              {0.1, 0.6, 0.3, 0.1, 0.4, 0.5, 0.8, 0.1, 0.1, 0.4, 0.3, 0.3}),
      (Figures{{"loss", 0.25},
               {"accuracy", 0.5},
               {"top_k_accuracy", 0.75},
               {"recall", 0.5}}));
  const OutputMetrics binary(
      {Loss::kBinaryCrossEntropy, 2, {{}}, /*soft_labels=*/true},
      {Metric::kAccuracy, Metric::kAuc, Metric::kMse});
  EXPECT_EQ(Measure(binary, {0, 0, 99, 99}, {0.25, 0.5, 0.75, 0.25}),
            (Figures{{"loss", 0.25},
                     {"accuracy", 0.75},
                     {"auc", 2.5 / 3},
                     {"mse", 11.0 / 64}}));
}

TEST(MetricsTest, TheLossOfALoneOutputHasItsWeight) {
  EXPECT_EQ(Measure(OutputMetrics({}, {}), {0, 0}, {0, 0}, 3),
            (Figures{{"loss", 0.75}}));
}

TEST(MetricsTest, EachOutputCountsTheRowsThatHaveItsLabel) {
  const OutputMetrics binary({Loss::kBinaryCrossEntropy, 2}, {Metric::kAuc});
  const Metrics metrics({{binary, "never_"},
                         {OutputMetrics({}, {Metric::kMae}), "size_", 0.5},
                         {binary, "sold_"}});
  const std::vector<OutputPlace> places = {{0, 1, 0}, {1, 1, 1}, {2, 1, 2}};
  const std::vector<float> outputs = {0, 1, 1, 0, 2, 9, 0, 3, 2, 0, 4, 3};
  const std::vector<float> labels = {NAN, 2,   0, NAN, 5,   NAN,
                                     NAN, NAN, 1, NAN, NAN, 0};
  const std::vector<float> losses = {0, 1, 2, 0, 9, 0, 0, 0, 3, 0, 0, 2};
  std::vector<float> weights(losses.size(), 1);
  weights[2] = 2;
  EXPECT_EQ(Measure(metrics, {3, outputs, labels, losses, weights, 3, places}),
            (Figures{{"loss", (0.5 * 10 + 9) / 4},
                     {"size_loss", 5},
                     {"size_mae", 2},
                     {"sold_loss", 3},
                     {"sold_auc", 0.5}}));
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
