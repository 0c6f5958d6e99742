// The loss in_batch_softmax, against its formula in float64.
#include "common/nn/towers.h"

#include <cmath>
#include <vector>

#include <numeric>
#include "tests/devices/test_devices.h"
#include "tests/new_replica.h"

namespace lockstep {
namespace {

// A row is a user's number and a film's. Each tower is one table.
class TowersTest : public DeviceTest {
 protected:
  static constexpr int kIds = 5;
  static constexpr int kWidth = 3;
  static constexpr int kCounts = 2 * kIds * kWidth;  // Among the weights.
  static constexpr double kTemperature = 0.5;
  // Lanes of 4, 3, 3 and 4 rows, most with a film that comes twice.
  static constexpr LaneLayout kLayout = {4, {0, 4}, 3, 14};
  static constexpr int kFilms[] = {1, 2, 1, 4, 0, 3, 2, 3, 3, 3, 4, 2, 2, 0};

  TowersTest() {
    const Initializer noise = {.kind = Initializer::kUniform};
    std::vector<Value> vectors;
    for (const std::string name : {"user", "film"}) {
      const Value id = Slice(model_.input(), 0, std::ssize(vectors), 1);
      vectors.push_back(Gather(
          model_.AddWeight({name + "/table", {kIds, kWidth}, noise}), id));
      model_.AddLayer({name, id});
      model_.AddLayer({name + "_vector", vectors.back()});
    }
    model_.set_outputs(
        {Reshape(ReduceSum(vectors[0] * vectors[1], 1, 2), {1})});
    model_.AddLayer({"dot", model_.outputs()[0]});
    loss_.towers = {
        "dot", "user_vector", "film_vector", false, kTemperature, 4, {"film"},
        0};
    model_.AddWeight({.name = loss_.towers.CountsName(),
                      .shape = {kIds, 1},
                      .trainable = false,
                      .lazy = true});
    const FloatPages first = model_.InitialWeights(3);
    weights_.assign(first.span().begin(), first.span().end());
    for (int film = 0; film < kIds; ++film) weights_[kCounts + film] = 7 * film;
  }

  std::unique_ptr<Replica> Staged(int64_t workspace_bytes = 1 << 20) {
    auto replica = *NewReplica(device(), model_, weights_,
                               {{{loss_}, Optimizer::Sgd(1)},
                                kLayout.rows(),
                                kLayout.held,
                                workspace_bytes});
    for (int64_t row = 0; row < kLayout.rows(); ++row) {
      replica->NextBatch().features[2 * row] = row % kIds;
      replica->NextBatch().features[2 * row + 1] = kFilms[row];
    }
    replica->Stage(kLayout.rows());
    return replica;
  }

  // Each row's loss, where `offset_of` takes a film and its lane.
  static std::vector<double> Expected(const std::vector<double>& w,
                                      const auto& offset_of) {
    std::vector<double> losses;
    for (int lane = 0; lane < kLayout.lanes; ++lane) {
      const int64_t begin = kLayout.Start(lane);
      const int64_t end = kLayout.Start(lane + 1);
      for (int64_t i = begin; i < end; ++i) {
        const auto logit = [&](int film) {
          double dot = 0;
          for (int k = 0; k < kWidth; ++k)
            dot += w[i % kIds * kWidth + k] * w[(kIds + film) * kWidth + k];
          return dot / kTemperature - offset_of(film, lane);
        };
        double sum = 0;
        for (int64_t j = begin; j < end; ++j) {
          sum +=
              j == i || kFilms[j] != kFilms[i] ? std::exp(logit(kFilms[j])) : 0;
        }
        losses.push_back(std::log(sum) - logit(kFilms[i]));
      }
    }
    return losses;
  }

  ModelGraph model_{{2}};
  Loss loss_ = {Loss::kInBatchSoftmax};
  std::vector<float> weights_;
};

TEST_P(TowersTest, AStepFollowsTheFormulaAndCountsTheCandidates) {
  const auto offset = [](int film, int) { return std::log(7 * film + 1); };
  std::vector<double> w(weights_.begin(), weights_.end());
  const auto replica = Staged();
  replica->ForwardBackward(kLayout);
  EXPECT_THAT(
      replica->Finish()->losses,
      testing::Pointwise(testing::FloatNear(1e-5), Expected(w, offset)));
  replica->Update(1);
  const absl::Span<const float> moved = *replica->ReadWeights();
  const auto mean_at = [&](int i, double shift) {
    std::vector<double> shifted = w;
    shifted[i] += shift;
    const std::vector<double> losses = Expected(shifted, offset);
    return std::reduce(losses.begin(), losses.end()) / losses.size();
  };
  for (int i = 0; i < kCounts; ++i) {
    EXPECT_NEAR(w[i] - moved[i], (mean_at(i, 1e-5) - mean_at(i, -1e-5)) / 2e-5,
                1e-5);
  }
  EXPECT_THAT(moved.subspan(kCounts), testing::ElementsAre(2, 9, 18, 25, 30));

  const auto in_chunks = Staged(/*workspace_bytes=*/0);
  EXPECT_EQ(in_chunks->chunks().rows, 4);
  in_chunks->ForwardBackward(kLayout);
  in_chunks->Update(1);
  EXPECT_EQ(*in_chunks->ReadWeights(), moved);
}

TEST_P(TowersTest, InEvaluationAnUnseenCandidateIsAsCommonAsItsLanesOthers) {
  const auto offset = [](int film, int lane) {
    if (film > 0) return std::log(7 * film);
    return lane == 1 ? std::log(21 * 14) / 2 : std::log(28 * 14 * 14) / 3;
  };
  for (const int64_t workspace_bytes : {0, 1 << 20}) {
    const auto replica = Staged(workspace_bytes);
    replica->Evaluate(kLayout);
    EXPECT_THAT(replica->Finish()->losses,
                testing::Pointwise(
                    testing::FloatNear(1e-5),
                    Expected({weights_.begin(), weights_.end()}, offset)));
  }
}

INSTANTIATE_TEST_SUITE_P(All, TowersTest, testing::ValuesIn(AllDevices()),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace lockstep
