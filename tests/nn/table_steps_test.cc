// Tables whose gradients are lists of rows, against the same ones kept dense.
#include <cmath>
#include <vector>

#include <bit>
#include "common/base/id_floats.h"
#include "common/base/lanes.h"
#include "tests/devices/test_devices.h"
#include "tests/new_replica.h"
#include "tests/status_assertions.h"

namespace lockstep {
namespace {

class TableStepsTest : public DeviceTest {
 protected:
  static constexpr int64_t kEntries = 300;
  static constexpr int64_t kRows = 21;
  static constexpr int kLanes = 8;

  // Two gathers read the table: one takes two ids, and the other a third.
  static ModelGraph Model(bool lazy = false) {
    ModelGraph model({3});
    const Initializer noise = {.kind = Initializer::kUniform};
    const Value table = model.AddWeight({.name = "table",
                                         .shape = {kEntries, 5},
                                         .initializer = noise,
                                         .lazy = lazy});
    const Value kernel = model.AddWeight({"kernel", {5, 1}, noise});
    const Value pair = Gather(table, Slice(model.input(), 0, 0, 2));
    const Value third = Gather(table, Slice(model.input(), 0, 2, 1));
    model.set_outputs(
        {Reshape(MatMul(Tanh(ReduceSum(pair * third, 0, 1)), kernel), {1})});
    return model;
  }

  // Some ids are very common, and most rows of the table are never read.
  static void Fill(int64_t step, const LaneLayout& layout, Replica& replica) {
    const Random random(step, Random::kShuffle);
    const BatchSlots slots = replica.NextBatch();
    for (int64_t i = 0; i < layout.rows(); ++i) {
      const int64_t row = layout.RowsBefore(layout.held.first) + i;
      for (int64_t j = 0; j < 3; ++j) {
        slots.features[i * 3 + j] =
            random.Below(row * 3 + j, row % 2 == 0 ? 4 : kEntries);
      }
      slots.labels[i] = 9 * random.Fork(0).Signed(row);
    }
    replica.Stage(layout.rows());
  }

  // The weights and then the slots after `steps` steps.
  std::vector<float> Train(const ModelGraph& model, const Optimizer& optimizer,
                           bool sparse, int steps = 4,
                           int64_t workspace_bytes = 1 << 30) {
    StepOptions options = {{Loss{}}, optimizer};
    if (sparse) options.sparsity = {kRows, /*shares_lanes=*/true};
    const auto replica =
        *NewReplica(device(), model, model.InitialWeights(1),
                    {options, kRows, {0, kLanes}, workspace_bytes});
    EXPECT_EQ(replica->programs().tables.size(), sparse ? 1 : 0);
    for (int step = 1; step <= steps; ++step) {
      const LaneLayout layout = {kLanes, {0, kLanes}, step % kLanes, kRows};
      Fill(step, layout, *replica);
      replica->ForwardBackward(layout);
      replica->Update(step);
      EXPECT_TRUE(replica->Finish().ok());
    }
    const absl::Span<const float> weights = *replica->ReadWeights();
    const absl::Span<const float> slots = *replica->ReadSlots();
    std::vector<float> state(weights.begin(), weights.end());
    state.insert(state.end(), slots.begin(), slots.end());
    return state;
  }
};

MATCHER(HasTheSameBits, "") {
  return std::bit_cast<uint32_t>(std::get<0>(arg)) ==
         std::bit_cast<uint32_t>(std::get<1>(arg));
}

TEST_P(TableStepsTest, ListsGiveTheBitsOfTheDenseStep) {
  Optimizer clipped = Optimizer::Adagrad(0.1, 0.1, 1e-7);
  clipped.decay_and_clipping.clipvalue = 0.05;
  Optimizer decayed = Optimizer::Sgd(0.1);
  decayed.decay_and_clipping.weight_decay = 0.1;
  // The first three go by rows, and the others spread their lists.
  for (const Optimizer& optimizer :
       {Optimizer::Adagrad(0.1, 0.1, 1e-7), Optimizer::Sgd(0.1), clipped,
        decayed, Optimizer::Sgd(0.1, 0.9), Optimizer::Adam(0.1)}) {
    const std::vector<float> dense = Train(Model(), optimizer, false);
    EXPECT_NE(dense, Train(Model(), optimizer, false, 3));
    EXPECT_THAT(Train(Model(), optimizer, true),
                testing::Pointwise(HasTheSameBits(), dense));
    EXPECT_THAT(Train(Model(), optimizer, true, 4, /*workspace_bytes=*/0),
                testing::Pointwise(HasTheSameBits(), dense));
  }
}

TEST_P(TableStepsTest, NormsAreClippedAsInTheDenseStep) {
  for (const DecayAndClipping& clipping :
       {DecayAndClipping{.clipnorm = 0.3}, {.global_clipnorm = 0.3}}) {
    Optimizer optimizer = Optimizer::Sgd(1);
    const std::vector<float> unclipped = Train(Model(), optimizer, true);
    optimizer.decay_and_clipping = clipping;
    const std::vector<float> sparse = Train(Model(), optimizer, true);
    EXPECT_NE(sparse, unclipped);
    EXPECT_THAT(sparse, testing::Pointwise(testing::FloatNear(1e-6),
                                           Train(Model(), optimizer, false)));
  }
}

TEST_P(TableStepsTest, LazyAdamMovesOnlyTheRowsOfTheBatch) {
  const Optimizer adam = Optimizer::Adam(0.1);
  const std::vector<float> first = Train(Model(/*lazy=*/true), adam, true, 1);
  EXPECT_EQ(first, Train(Model(), adam, false, 1));
  const std::vector<float> lazy = Train(Model(/*lazy=*/true), adam, true, 2);
  const std::vector<float> dense = Train(Model(), adam, false, 2);
  const Random random(2, Random::kShuffle);
  std::vector<bool> touched(kEntries);
  for (int64_t i = 0; i < 3 * kRows; ++i)
    touched[random.Below(i, i / 3 % 2 == 0 ? 4 : kEntries)] = true;
  int coasting = 0;
  for (int64_t at = 0; at < kEntries * 5; ++at) {
    for (const int64_t slot : {0, 1, 2}) {
      const int64_t i = slot * Model().weight_count() + at;
      EXPECT_EQ(lazy[i], touched[at / 5] ? dense[i] : first[i]) << i;
      coasting += lazy[i] != dense[i];
    }
  }
  EXPECT_GT(coasting, 0);
}

TEST_P(TableStepsTest, ListsOfAnySplitOfTheLanesAddUpAlike) {
  const ModelGraph model = Model(/*lazy=*/true);
  const auto list_of = [&](LaneRange held) {
    const LaneLayout layout = {kLanes, held, 5, kRows};
    const auto replica =
        *NewReplica(device(), model, model.InitialWeights(1),
                    {{{Loss{}}, Optimizer::Sgd(1)}, kRows, held});
    Fill(1, layout, *replica);
    replica->ForwardBackward(layout);
    EXPECT_TRUE(replica->ReadGradients().ok());
    return replica->lists(0)[1];
  };
  const RowList whole = list_of({0, 8});
  const RowList added = AddLists(
      list_of({0, 4}),
      AddLists(AddLists(list_of({4, 1}), list_of({5, 1})), list_of({6, 2})));
  EXPECT_TRUE(whole.IsSound());
  EXPECT_EQ(added.ids, whole.ids);
  EXPECT_THAT(added.rows, testing::Pointwise(HasTheSameBits(), whole.rows));
  EXPECT_EQ(JoinLists(DealRows(whole, 3)).rows, whole.rows);
}

INSTANTIATE_TEST_SUITE_P(All, TableStepsTest, testing::ValuesIn(AllDevices()),
                         testing::PrintToStringParamName());

TEST(IdFloatsTest, NoTwoRowsOfTheLargestTableShareAFloat) {
  for (const int64_t from : {int64_t{0}, kPlainIds - 50, kMaxTableRows - 100}) {
    for (int64_t id = from; id < from + 100; ++id)
      EXPECT_EQ(EntryOf(FloatOfId(id), kMaxTableRows, -1), id);
  }
  for (const float outside : {-1.0F, NAN, INFINITY})
    EXPECT_EQ(EntryOf(outside, kMaxTableRows, -1), -1);
}

}  // namespace
}  // namespace lockstep
