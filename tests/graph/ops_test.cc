// Puts each case of op_cases.cc through the same checks.
#include <memory>
#include <set>

#include "common/graph/op_table.h"
#include "common/graph/ops.h"
#include "gmock/gmock.h"
#include "tests/devices/test_devices.h"
#include "tests/graph/float64_check.h"
#include "tests/graph/op_cases.h"
#include "tests/graph/workers.h"

namespace lockstep::graph::test {
namespace {

// Its lanes have 2, 1, 2 and 2 rows.
std::unique_ptr<Example> ExampleOf(const OpCase& op_case) {
  auto example = std::make_unique<Example>(1, 4, 7, 2);
  const Value result = op_case.build(*example);
  if (result.scope() == Scope::kBatch) {
    example->outputs.push_back(result);
  } else {
    example->Minimize(result);
    example->Differentiate();
  }
  return example;
}

TEST(OpCasesTest, EveryOpHasACase) {
  std::set<std::string_view> tested;
  for (const OpCase& op_case : OpCases()) {
    const auto example = ExampleOf(op_case);
    const std::vector<bool> live =
        NodesBehind(example->graph, example->outputs);
    for (const Node& node : example->graph.nodes()) {
      if (live[node.id]) tested.insert(node.op->name);
    }
  }
  // IfTraining is the one op that cannot run.
  std::vector<const Op*> ops = {&kPackedMatMul,   &kCrossEntropy,
                                &kDropout,        &kLaneTotal,
                                &kLaneSum,        &kAllReduce,
                                &kWeightGradient, &kStopGradient,
                                &kUniform,        &kDroppingSelfAttention};
  ops.insert(ops.end(), StoredOps().begin(), StoredOps().end());
  for (const Op* op : ops)
    EXPECT_TRUE(tested.contains(op->name)) << op->name << " has no case";
}

TEST(OpCasesTest, ValuesAndGradientsAgreeWithFloat64) {
  for (const OpCase& op_case : OpCases()) {
    SCOPED_TRACE(op_case.name);
    const auto example = ExampleOf(op_case);
    ASSERT_EQ(example->graph.status(), absl::OkStatus());
    EXPECT_TRUE(ExpectFloat64Agrees(*example, ReferenceResults(*example), 24))
        << "it lies on a kink";
  }
}

using GraphOpsTest = DeviceTest;
INSTANTIATE_TEST_SUITE_P(Devices, GraphOpsTest, testing::ValuesIn(AllDevices()),
                         testing::PrintToStringParamName());

TEST_P(GraphOpsTest, GiveTheBitsOfTheReferenceDevice) {
  for (const OpCase& op_case : OpCases()) {
    SCOPED_TRACE(op_case.name);
    const auto example = ExampleOf(op_case);
    const std::vector<Floats> expected = ReferenceResults(*example);
    const Compiled fused(*example);
    EXPECT_TRUE(GivesBits(expected, device(), fused));
    EXPECT_TRUE(
        GivesBits(expected, device(), fused, {.cuts = 1, .chunk_rows = 1}));
    EXPECT_TRUE(
        GivesBits(expected, device(), Compiled(*example, {.fuse = false})));
  }
}

// The rows that the last input stands for, as a new input.
Value Unpacked(Example& e, const std::vector<PackedSegment>& segments) {
  Floats rows;
  const Floats& packed = e.inputs.back().data;
  for (auto next = packed.begin(); next != packed.end();) {
    for (const auto [plain, one_hot] : segments) {
      for (int i = 0; i < plain; ++i) rows.push_back(*next++);
      const int hot = one_hot > 0 ? static_cast<int>(*next++) : -1;
      for (int i = 0; i < one_hot; ++i) rows.push_back(i == hot ? 1 : 0);
    }
  }
  return e.Given({{std::ssize(rows) / e.batch.batch_rows}, Scope::kRow}, rows);
}

TEST_P(GraphOpsTest, PackedRowsGiveTheBitsOfUnpackedOnes) {
  for (const int count : {1, 5, 64, 65, 130}) {
    SCOPED_TRACE(count);
    Draws draws(count);
    std::vector<PackedSegment> segments(count);
    for (PackedSegment& segment : segments) {
      segment.plain = draws.Between(0, 3);
      segment.one_hot = draws.Between(segment.plain == 0 ? 1 : 0, 4);
    }
    Example packed(1, 4, 11);
    Example unpacked(1, 4, 11);
    for (Example* e : {&packed, &unpacked}) {
      const Value x = e->Packed(segments);
      const Value rows = Unpacked(*e, segments);
      const Value kernel = e->Weights({rows.count(), 19});
      const Value product = e == &packed ? PackedMatMul(x, segments, kernel)
                                         : MatMul(rows, kernel);
      e->Minimize(Relu(product + e->Weights({19})));
      e->Differentiate();
    }
    for (const int64_t chunk_rows : {11, 2}) {
      EXPECT_TRUE(GivesBits(ReferenceResults(unpacked), device(),
                            Compiled(packed), {.chunk_rows = chunk_rows}));
    }
  }
}

// Finite differences cannot tell these conventions.
TEST(OpCasesTest, TiesShareTheirGradientsAsDocumented) {
  Example e(1, 1, 1);
  const Value a = e.Given({{3}}, {2, 5, 5});
  const Value b = e.Given({{3}}, {2, 4, 6});
  const Value one = Constant(e.graph, 1);
  for (const Value y : {Max(a, b), Min(a, b), ReduceMax(a, 0, 1)})
    e.outputs.push_back(Gradients({{y, one}}, {a})[0]);
  EXPECT_THAT(ReferenceResults(e),
              testing::ElementsAre(Floats{1, 1, 0}, Floats{1, 0, 1},
                                   Floats{0, 0.5, 0.5}));
}

TEST(OpCasesTest, DropoutZeroesItsShareAndFollowsItsName) {
  Example e(1, 1, 4);
  const Value ones = Broadcast(Constant(e.graph, 1), {{1000}, Scope::kRow});
  for (const char* name : {"first", "first", "second"})
    e.outputs.push_back(Dropout(ones, 0.75, name));
  const std::vector<Floats> results = ReferenceResults(e);
  EXPECT_THAT(results[0], testing::Each(testing::AnyOf(0.0F, 4.0F)));
  EXPECT_NEAR(std::ranges::count(results[0], 0.0F), 3000, 100);
  EXPECT_EQ(results[0], results[1]);
  EXPECT_NE(results[0], results[2]);
}

}  // namespace
}  // namespace lockstep::graph::test
