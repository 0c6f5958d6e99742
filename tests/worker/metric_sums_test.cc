#include "common/train/metric_sums.h"

#include <cmath>
#include <vector>

#include "common/base/random.h"
#include "gtest/gtest.h"

namespace lockstep {
namespace {

TEST(MetricSumsTest, TheAucOfEachOutputSurvivesLanesAndACheckpoint) {
  constexpr int kLanes = 4;
  constexpr int64_t kBatch = 22;
  constexpr int64_t kOutputs = 3;
  const OutputMetrics binary({Loss::kBinaryCrossEntropy, 2}, {Metric::kAuc});
  const Metrics metrics({{binary, "a_"}, {binary, "b_"}, {binary, "c_"}});
  const std::vector<OutputPlace> places = {{0, 1, 0}, {1, 1, 1}, {2, 1, 2}};
  const Random random(1, Random::kWeights);

  std::vector<double> sums(metrics.sum_count());
  std::vector<AucSketch> sketches(kOutputs);
  std::vector<double> saved;
  for (int64_t step = 0; step < 3; ++step) {
    std::vector<float> outputs(kBatch * kOutputs);
    std::vector<float> labels(outputs.size());
    const std::vector<float> losses(outputs.size());
    for (int64_t i = 0; i < std::ssize(outputs); ++i) {
      const Random own = random.Fork(step * outputs.size() + i);
      // The first checkpoint has an empty sketch between two others.
      labels[i] = step == 0 && i % kOutputs == 1 ? NAN : own.Below(0, 2) * 1.0F;
      outputs[i] = own.Below(1, 100) / 50.0F;
    }
    const Scores scores = {kOutputs, outputs,  labels, losses,
                           {},       kOutputs, places};
    metrics.Add(scores, 0, kBatch, absl::MakeSpan(sums),
                absl::MakeSpan(sketches));

    RoundMetricSums round(metrics, kLanes, {0, kLanes});
    round.Add(scores, {kLanes, {0, kLanes}, 0, kBatch});
    round.Finish(kBatch);
    EpochMetricSums epoch(metrics, saved);
    epoch.Add(round);
    EXPECT_EQ(epoch.Read(), metrics.Read(sums, sketches)) << step;
    saved = epoch.Save();
  }
}

}  // namespace
}  // namespace lockstep
