// What the passes make of small graphs. That they change no bit is the subject
// of random_graphs_test.cc.
#include <algorithm>
#include <string>

#include "common/graph/ops.h"
#include "common/graph/passes/arena.h"
#include "common/kernels/cpu/cpu_device.h"
#include "gmock/gmock.h"
#include "tests/graph/op_cases.h"
#include "tests/graph/workers.h"

namespace lockstep::graph::test {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

std::vector<std::string> NamesOf(const std::vector<Step>& steps) {
  std::vector<std::string> names(steps.size());
  std::ranges::transform(steps, names.begin(), &Step::name);
  return names;
}

class PassesTest : public testing::Test {
 protected:
  Value Dense(Value x, int64_t units) {
    const Value product = MatMul(x, e_.Weights({x.size(-1), units}));
    return product + e_.Weights({units});
  }
  Program ProgramOf(const CompileOptions& options = {}) {
    return Compiled(e_, options).program;
  }
  std::vector<Floats> Results() {
    return RunOn(*NewCpuDevice(1), Compiled(e_));
  }

  Example e_{1, 1, 2};
};

TEST_F(PassesTest, ADenseLayerIsOneStep) {
  e_.outputs = {Relu(Dense(e_.Rows({3}), 4))};
  EXPECT_THAT(NamesOf(ProgramOf().rows), ElementsAre("matmul+add+relu"));
  EXPECT_THAT(NamesOf(ProgramOf({.fuse = false}).rows),
              ElementsAre("matmul", "add", "relu"));
}

TEST_F(PassesTest, ASumOfProductsIsOneStepUnlessAFactorIsBroadcast) {
  const Value x = e_.Rows({2, 3});
  e_.outputs = {ReduceSum(x * x, 0, 1), ReduceSum(x * e_.Weights({3}), 0, 1)};
  EXPECT_THAT(NamesOf(ProgramOf().rows),
              ElementsAre("mul+reduce_sum", "mul", "reduce_sum"));
}

TEST_F(PassesTest, ADenseLayersBackwardPassIsTwoSteps) {
  e_.Minimize(Dense(Tanh(Dense(e_.Noise({{3}, Scope::kRow}), 4)), 2));
  e_.Differentiate();
  EXPECT_THAT(
      NamesOf(ProgramOf().rows),
      ElementsAre("matmul+add+tanh", "matmul+add", "weight_gradient+lane_sum",
                  "matmul+tanh_gradient", "weight_gradient+lane_sum"));
}

TEST_F(PassesTest, AnImageClassifierHasNoElementwiseStep) {
  const Value images = e_.Noise({{4, 4, 1}, Scope::kRow});
  Value y = Convolution(images, e_.Weights({3, 3, 1, 2}),
                        WindowsOver({4, 4}, {3, 3}));
  y = Pool(Relu(y + e_.Weights({2})), Pooling::kMax,
           WindowsOver({2, 2}, {2, 1}));
  y = Dense(Reshape(y, {4}), 3);
  e_.Minimize(CrossEntropy(y, e_.Ids({1}, 0, 2)));
  e_.Differentiate();
  EXPECT_THAT(NamesOf(ProgramOf().rows),
              ElementsAre("convolution+add+relu", "max_pool", "matmul+add",
                          "cross_entropy", "cross_entropy_gradient",
                          "weight_gradient+lane_sum", "matmul",
                          "pool_gradient+relu_gradient",
                          "convolution_weight_gradient+lane_sum"));
}

TEST_F(PassesTest, AValueThatIsWantedIsNotFusedAway) {
  const Value logits = Dense(e_.Rows({3}), 4);
  e_.outputs = {logits, Sigmoid(logits)};
  EXPECT_THAT(NamesOf(ProgramOf().rows), ElementsAre("matmul+add", "sigmoid"));
}

TEST_F(PassesTest, ElementwiseOpsShareAStepAndNeedNoMemory) {
  const Value x = e_.Rows({5});
  e_.outputs = {Exp(x * 2) + x};
  const Program program = ProgramOf();
  EXPECT_THAT(NamesOf(program.rows), ElementsAre("mul+exp+add"));
  EXPECT_THAT(program.before, IsEmpty());
  EXPECT_EQ(program.row_floats + program.fixed_floats, 0);
}

TEST_F(PassesTest, AChainThatOneKernelCannotHoldIsCut) {
  Value long_one = e_.Rows({5});
  for (int i = 0; i < 2 * MapArgs::kMaxInstructions + 1; ++i)
    long_one = Sin(long_one);
  Value wide_one = e_.Weights({5});
  for (int i = 0; i < MapArgs::kMaxInputs; ++i) wide_one = wide_one + i;
  e_.outputs = {long_one, wide_one};
  EXPECT_EQ(ProgramOf().rows.size(), 3);
  EXPECT_EQ(ProgramOf().after.size(), 2);
  EXPECT_TRUE(GivesBits(ReferenceResults(e_), *NewCpuDevice(1), Compiled(e_)));
}

TEST_F(PassesTest, DeadCodeGoes) {
  const Value x = e_.Rows({3});
  SumOverBatch(LaneTotal(x));
  Softmax(e_.graph.Input({{3}}));  // Which therefore needs no binding.
  e_.outputs = {Tanh(x)};
  const Program program = ProgramOf();
  EXPECT_THAT(NamesOf(program.rows), ElementsAre("tanh"));
  EXPECT_THAT(program.after, IsEmpty());
  EXPECT_EQ(program.sum_floats, 0);
  EXPECT_FALSE(program.needs_whole_lanes);
}

TEST_F(PassesTest, ExpressionsOfWeightsRunOutsideTheRows) {
  const Value w = e_.Weights({3});
  const Value total = SumOverBatch(e_.Rows({3}) * Tanh(w));
  e_.outputs = {total / Softmax(w)};
  const Program program = ProgramOf();
  EXPECT_THAT(NamesOf(program.before), ElementsAre("tanh"));
  EXPECT_THAT(NamesOf(program.rows), ElementsAre("mul", "lane_sum"));
  EXPECT_THAT(NamesOf(program.after), ElementsAre("softmax", "div"));
}

TEST_F(PassesTest, ViewsCostNoStep) {
  const Value top = e_.Weights({2, 4});
  const Value bottom = e_.Weights({5, 4});
  const Value x = Reshape(e_.Rows({2, 3}), {6});
  const Value y = MatMul(x, Slice(Concat({top, bottom}, 0), 0, 1, 6));
  e_.outputs = {Reshape(y, {2, 2})};
  EXPECT_THAT(ProgramOf().before, IsEmpty());
  EXPECT_THAT(NamesOf(ProgramOf().rows), ElementsAre("matmul"));

  // These two do not lie that way.
  e_.outputs = {MatMul(x, Slice(Concat({bottom, top}, 0), 0, 1, 6))};
  EXPECT_THAT(NamesOf(ProgramOf().before), ElementsAre("concat"));
}

TEST_F(PassesTest, ValuesShareMemoryUnlessTheirLivesOverlap) {
  Value y = e_.Rows({16});
  for (int i = 0; i < 10; ++i) y = Softmax(y);
  e_.outputs = {y};
  EXPECT_EQ(ProgramOf().row_floats, 2 * 16);

  // A backward pass needs them all.
  e_.Minimize(y);
  e_.Differentiate();
  EXPECT_GE(ProgramOf().row_floats, 9 * 16);
}

TEST_F(PassesTest, AResultTakesThePlaceOfAnInputThatIsNotNeededAgain) {
  const Value x = e_.Rows({16});
  e_.outputs = {Softmax(Exp(Softmax(x)))};
  EXPECT_EQ(ProgramOf().row_floats, 16);

  const Value kept = Softmax(x);
  e_.outputs = {Softmax(Exp(kept)), Softmax(kept)};
  EXPECT_EQ(ProgramOf().row_floats, 2 * 16);
}

TEST_F(PassesTest, AGroupEndsWhereTheWeightsGrowLarge) {
  const Value small = Softmax(Dense(e_.Rows({1}), 12));
  e_.outputs = {Softmax(Softmax(Dense(small, 50)))};
  const std::vector<Group> groups = ProgramOf({.cache_floats = 480}).groups;
  ASSERT_EQ(groups.size(), 2);
  EXPECT_THAT((std::vector{groups[0].begin, groups[0].end, groups[1].begin,
                           groups[1].end}),
              ElementsAre(0, 2, 3, 5));
  // A row has 12 floats inside the group, and 12 that leave it.
  EXPECT_EQ(groups[0].row_floats, 12);
  EXPECT_EQ(groups[0].rows, 480 / 24);
  EXPECT_THAT(ProgramOf({.cache_floats = 0}).groups, IsEmpty());
}

TEST_F(PassesTest, ASmallNetworksWholeStepIsOneGroup) {
  e_.Minimize(Dense(Tanh(Dense(e_.Noise({{3}, Scope::kRow}), 4)), 2));
  e_.Differentiate();
  const Program program = ProgramOf();
  ASSERT_EQ(program.groups.size(), 1);
  EXPECT_EQ(program.groups[0].end, program.rows.size());
  EXPECT_EQ(program.groups[0].sum_floats, program.sum_floats);
}

TEST_F(PassesTest, LaneSumsLieAlikeWithAndWithoutFusion) {
  e_.Minimize(Dense(Tanh(Dense(e_.Noise({{3}, Scope::kRow}), 4)), 2));
  e_.Differentiate();
  for (const bool fuse : {true, false}) {
    const Program program = ProgramOf({.fuse = fuse});
    EXPECT_EQ(program.sum_floats, 3 * 4 + 4 + 4 * 2 + 2);
    // These steps copy the gradients out, in the order of the weights.
    std::vector<int64_t> offsets;
    for (const Step& step : program.after) {
      EXPECT_EQ(step.in.at(0).space, Address::kSums);
      offsets.push_back(step.in[0].offset);
    }
    EXPECT_THAT(offsets, ElementsAre(0, 12, 16, 24));
  }
}

TEST_F(PassesTest, AnUpdateIsWrittenInPlace) {
  const Value w = e_.Given({{2}}, {1, 2});
  e_.inputs[0].replacement = w * w + w;
  EXPECT_THAT(NamesOf(ProgramOf().after), ElementsAre("mul+add"));
  EXPECT_EQ(ProgramOf().fixed_floats, 0);
  EXPECT_THAT(Results(), ElementsAre(Floats{2, 6}));
}

TEST_F(PassesTest, LaterNodesStillSeeTheOldValue) {
  const Value w = e_.Given({{2}}, {1, 2});
  const Value updated = w * 10;
  e_.inputs[0].replacement = updated;
  e_.outputs = {Concat({updated, Slice(w, 0, 1, 1)}, 0)};
  EXPECT_THAT(Results(), ElementsAre(Floats{10, 20, 2}, Floats{10, 20}));
}

TEST_F(PassesTest, AnUpdateThatMovesElementsIsNotWrittenOverThem) {
  const Value w = e_.Given({{3}}, {1, 2, 3});
  e_.inputs[0].replacement = Reverse(w, 0);
  EXPECT_THAT(Results(), ElementsAre(Floats{3, 2, 1}));
}

TEST_F(PassesTest, TwoWeightsCanSwapPlacesThroughViews) {
  const Value a = e_.Given({{2}}, {1, 2});
  const Value b = e_.Given({{1, 2}}, {3, 4});
  e_.inputs[0].replacement = Reshape(b, {2});
  e_.inputs[1].replacement = Reshape(a, {1, 2});
  EXPECT_THAT(Results(), ElementsAre(Floats{3, 4}, Floats{1, 2}));
}

// RunOn() checks that the weights are unchanged until RunAfter().
TEST_F(PassesTest, AnUpdateThatTheRowsReadWaitsForThem) {
  const Value updated = e_.Given({{1}}, {3}) * 2;
  e_.inputs[0].replacement = updated;
  e_.outputs = {e_.Given({{1}, Scope::kRow}, {1, 2}) * updated};
  EXPECT_THAT(Results(), ElementsAre(Floats{6, 12}, Floats{6}));
}

TEST(ArenaTest, AlignsRangesAndReusesTheSmallestGapWithRoom) {
  Arena arena(4);
  const Shape sizes = {9, 1, 5, 1, 2, 1};
  Shape offsets;
  for (const int64_t size : sizes) offsets.push_back(arena.Allocate(size));
  EXPECT_THAT(offsets, ElementsAre(0, 12, 16, 24, 28, 32));
  for (const int i : {0, 2, 4}) arena.Free(offsets[i], sizes[i]);
  EXPECT_EQ(arena.Allocate(6), 16);
  EXPECT_EQ(arena.Allocate(8), 0);
  EXPECT_EQ(arena.Allocate(4), 8);
  EXPECT_EQ(arena.size(), 36);
}

TEST(ArenaTest, JoinsNeighbouringGapsAndGrowsTheLast) {
  Arena arena(1);
  for (int i = 0; i < 4; ++i) arena.Allocate(10);
  for (const int offset : {0, 20, 10}) arena.Free(offset, 10);
  EXPECT_EQ(arena.Allocate(30), 0);
  arena.Free(30, 10);
  EXPECT_EQ(arena.Allocate(15), 30);
  EXPECT_EQ(arena.size(), 45);
}

}  // namespace
}  // namespace lockstep::graph::test
