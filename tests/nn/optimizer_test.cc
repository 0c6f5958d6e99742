// Keras's formulas, written out in double precision.
#include "common/nn/optimizer.h"

#include <cmath>

#include "absl/functional/function_ref.h"
#include "common/kernels/cpu/cpu_device.h"
#include "common/nn/replica.h"
#include "gtest/gtest.h"

namespace lockstep {
namespace {

// `move(step, gradient)` is the expected change of the weight.
void ExpectMoves(const Optimizer& optimizer,
                 absl::FunctionRef<double(int, double)> move) {
  // Under the absolute error from a label far below, its gradient is the input.
  ModelGraph model({1});
  model.set_outputs({model.input() * model.AddWeight({"weight", {1}})});
  const auto device = NewCpuDevice(1);
  std::vector<float> slots(optimizer.slots);
  for (int step = 1; step <= 20; ++step) {
    const float gradient = 0.01F + 0.003F * static_cast<float>(step % 5);
    // Each step starts from 0, so that no move is lost in rounding.
    float weight = 0;
    const auto replica =
        *Replica::Create(*device, model, {{&weight, 1}, absl::MakeSpan(slots)},
                         {{{Loss{Loss::kAbsoluteError}}, optimizer}});
    replica->NextBatch().features[0] = gradient;
    replica->NextBatch().labels[0] = -1;
    replica->Stage(1);
    replica->ForwardBackward({.batch_rows = 1});
    replica->Update(step);
    EXPECT_NEAR(replica->ReadWeights()->front() / move(step, gradient), 1, 1e-5)
        << "step " << step;
  }
}

TEST(OptimizerTest, Sgd) {
  ExpectMoves(Optimizer::Sgd(0.1),
              [](int /*step*/, double g) { return -0.1 * g; });
  for (const bool nesterov : {false, true}) {
    double m = 0;
    ExpectMoves(Optimizer::Sgd(0.1, 0.9, nesterov),
                [&](int /*step*/, double g) {
                  m = 0.9 * m - 0.1 * g;
                  return nesterov ? 0.9 * m - 0.1 * g : m;
                });
  }
}

TEST(OptimizerTest, Adam) {
  double m = 0;
  double v = 0;
  ExpectMoves(Optimizer::Adam(0.01, 0.8, 0.99, 1e-3), [&](int t, double g) {
    m = 0.8 * m + 0.2 * g;
    v = 0.99 * v + 0.01 * g * g;
    return -0.01 * std::sqrt(1 - std::pow(0.99, t)) / (1 - std::pow(0.8, t)) *
           m / (std::sqrt(v) + 1e-3);
  });
}

TEST(OptimizerTest, Adadelta) {
  double gradients = 0;
  double moves = 0;
  ExpectMoves(Optimizer::Adadelta(0.5), [&](int /*step*/, double g) {
    gradients = 0.95 * gradients + 0.05 * g * g;
    const double move =
        std::sqrt(moves + 1e-7) / std::sqrt(gradients + 1e-7) * g;
    moves = 0.95 * moves + 0.05 * move * move;
    return -0.5 * move;
  });
}

TEST(OptimizerTest, Adagrad) {
  double squares = 0.002;
  ExpectMoves(Optimizer::Adagrad(0.1, 0.002), [&](int /*step*/, double g) {
    squares += g * g;
    return -0.1 * g / std::sqrt(squares + 1e-7);
  });
}

TEST(OptimizerTest, ANameStandsForWholePartsOfATensorsName) {
  const Parameter tensor = {.name = "block/query/bias", .layer_kind = "gru"};
  for (const char* name :
       {"block/query/bias", "block", "bias", "query/bias", "gru"})
    EXPECT_TRUE(tensor.HasName(name)) << name;
  for (const char* name : {"bloc", "ias", "block_1", "kernel", ""})
    EXPECT_FALSE(tensor.HasName(name)) << name;
}

TEST(OptimizerTest, Rmsprop) {
  double squares = 0;
  double velocity = 0;
  ExpectMoves(Optimizer::Rmsprop(0.01, 0.8, 0.5), [&](int /*step*/, double g) {
    squares = 0.8 * squares + 0.2 * g * g;
    return velocity = 0.5 * velocity - 0.01 * g / std::sqrt(squares + 1e-7);
  });
}

}  // namespace
}  // namespace lockstep
