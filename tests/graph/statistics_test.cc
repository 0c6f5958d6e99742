// How programs with batch statistics are cut into stages, and what batch
// normalization computes. random_graphs_test.cc covers their bits.
#include <algorithm>
#include <cmath>
#include <string>
#include <vector>

#include "common/graph/ops.h"
#include "common/kernels/cpu/cpu_device.h"
#include "common/nn/batch_norm.h"
#include "gmock/gmock.h"
#include "tests/graph/workers.h"

namespace lockstep::graph::test {
namespace {

using testing::ElementsAre;

class StagesTest : public testing::Test {
 protected:
  Value Normalized(Value x) {
    const Value product = MatMul(x, e_.Weights({x.size(-1), 3}));
    const Value gamma = e_.Weights({3});
    return BatchNormalize(product, gamma, e_.Weights({3}), 0.1F).output;
  }
  Program TrainingProgram(Value y) {
    // As with a real loss, the backward pass then depends on the output.
    e_.Minimize(Tanh(y));
    e_.Differentiate();
    return Compiled(e_).program;
  }
  static std::vector<int64_t> ExchangeSizes(const Program& program) {
    std::vector<int64_t> sizes(program.exchanges.size());
    std::ranges::transform(program.exchanges, sizes.begin(), &Exchange::floats);
    return sizes;
  }
  // The stage of each step that has `op` in its name.
  static std::vector<int> StagesOf(const Program& program, const char* op) {
    std::vector<int> stages;
    for (size_t i = 0; i < program.rows.size(); ++i) {
      if (program.rows[i].name.find(op) == std::string::npos) continue;
      stages.push_back(static_cast<int>(std::ranges::count_if(
          program.exchanges,
          [&](const Exchange& each) { return each.steps_before <= i; })));
    }
    return stages;
  }

  Example e_{1, 4, 7};
  const Value x_ = e_.Noise({{5, 2}, Scope::kRow});
};

TEST_F(StagesTest, ALayerTakesTwoExchangesForwardAndOneBackward) {
  const Program program = TrainingProgram(Normalized(Normalized(x_)));
  // Both layers' counts of terms go in the first.
  EXPECT_THAT(ExchangeSizes(program), ElementsAre(3 + 2, 6, 3, 6, 6, 6));
  // The gradients of gamma and beta follow from totals that are there already.
  EXPECT_EQ(program.sum_floats, 2 * 3 + 3 * 3);
}

TEST_F(StagesTest, ParallelBranchesShareTheirExchanges) {
  const Value longer = Normalized(Normalized(x_));
  EXPECT_THAT(ExchangeSizes(TrainingProgram(longer + Normalized(x_))),
              ElementsAre(6 + 3, 12, 3, 6, 12, 6));
}

TEST_F(StagesTest, AKernelsGradientIsNotHeldBackToTheLastStage) {
  EXPECT_THAT(
      StagesOf(TrainingProgram(Normalized(Normalized(x_))), "weight_gradient"),
      ElementsAre(5, 6));
}

TEST_F(StagesTest, WorkThatNoStatisticNeedsIsNotDoneEarly) {
  const Value w = e_.Weights({2});
  // The cosine of the backward pass could be computed in the first stage.
  EXPECT_THAT(StagesOf(TrainingProgram(Normalized(Sin(x_ * w))), "cos"),
              ElementsAre(3));
}

TEST_F(StagesTest, AProductOfWeightsIsNotFusedWithATotal) {
  const Value product = MatMul(e_.Weights({4}), e_.Weights({4, 2}));
  e_.outputs = {x_ * (product + SumOverBatch(x_, 1))};
  EXPECT_TRUE(GivesBits(ReferenceResults(e_), *NewCpuDevice(1), Compiled(e_),
                        {.cuts = 1}));
}

struct Moments {
  double mean = 0;
  double variance = 0;
};

Moments MomentsOf(const std::vector<double>& values) {
  const auto count = static_cast<double>(values.size());
  Moments moments;
  for (const double x : values) moments.mean += x / count;
  for (const double x : values)
    moments.variance += (x - moments.mean) * (x - moments.mean) / count;
  return moments;
}

// Compares two channels of about `centre` +- 1 with the definition in float64.
void ExpectBatchNormalized(int lanes, int64_t rows, const Shape& shape,
                           float centre, bool masked) {
  Example e(7, lanes, rows);
  const Type type = {shape, Scope::kRow};
  Floats data(e.SizeOf(type));
  for (float& each : data) each = centre + std::sqrt(3.0F) * e.draws.Signed();
  Floats kept(data.size() / 2, 1);
  Value mask;
  if (masked) {
    for (size_t i = 0; i < kept.size(); i += 3) {
      kept[i] = 0;
      data[2 * i] += 50;
    }
    mask = e.Given({{shape.begin(), shape.end() - 1}, Scope::kRow}, kept);
  }
  const BatchNormalized batch =
      BatchNormalize(e.Given(type, data), Constant(e.graph, 2),
                     Constant(e.graph, 3), 0.001F, mask);
  e.outputs = {batch.output, batch.mean, batch.variance};
  const std::vector<Floats> results = RunOn(*NewCpuDevice(1), Compiled(e));

  for (const size_t channel : {0, 1}) {
    std::vector<double> counted;
    for (size_t i = channel; i < data.size(); i += 2) {
      if (kept[i / 2] == 1) counted.push_back(data[i]);
    }
    const auto [mean, variance] = MomentsOf(counted);
    EXPECT_NEAR(results[1][channel], mean, 1e-7 * centre + 1e-6);
    EXPECT_NEAR(results[2][channel], variance, 1e-5);
    for (size_t i = channel; i < data.size(); i += 2) {
      ASSERT_NEAR(results[0][i],
                  (data[i] - mean) / std::sqrt(variance + 0.001) * 2 + 3,
                  kept[i / 2] == 1 ? 2e-4 : 1e-3);
    }
  }
}

TEST(BatchNormalizeTest, FollowsItsDefinitionHoweverFarTheMeanIsFromZero) {
  for (const float centre : {0.0F, 1e4F}) {
    for (const bool masked : {false, true}) {
      SCOPED_TRACE(testing::Message() << centre << " " << masked);
      ExpectBatchNormalized(1, 4096, {2}, centre, masked);
      ExpectBatchNormalized(16, 200, {7, 9, 2}, centre, masked);
    }
  }
}

TEST(BatchNormalizeTest, AConstantChannelHasNoNegativeVariance) {
  for (const float value : {0.1F, 12345.678F, 7654321.0F}) {
    Example e(1, 4, 37);
    const Type type = {{11, 1}, Scope::kRow};
    const Value one = Constant(e.graph, 1);
    e.outputs = {BatchNormalize(e.Given(type, Floats(e.SizeOf(type), value)),
                                one, one, 0.001F)
                     .variance};
    const float variance = ReferenceResults(e)[0][0];
    EXPECT_GE(variance, 0);
    EXPECT_LE(std::sqrt(variance), 1e-6 * value);
  }
}

TEST(BatchNormalizeTest, ABatchThatIsAllMaskedHasTheStatisticsZero) {
  Example e(1, 2, 3);
  const Value one = Constant(e.graph, 1);
  const Value mask = e.Given({{2}, Scope::kRow}, Floats(6));
  const BatchNormalized batch =
      BatchNormalize(e.Rows({2, 1}), one, one, 0.001F, mask);
  e.outputs = {batch.mean, batch.variance};
  EXPECT_THAT(ReferenceResults(e), ElementsAre(Floats{0}, Floats{0}));
}

}  // namespace
}  // namespace lockstep::graph::test
