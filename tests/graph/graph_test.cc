// What a graph accepts, and what it does with a mistake.
#include "common/graph/graph.h"

#include "common/graph/gradients.h"
#include "common/graph/op_table.h"
#include "common/graph/ops.h"
#include "tests/graph/op_cases.h"
#include "tests/status_assertions.h"

namespace lockstep::graph::test {
namespace {

class GraphTest : public testing::Test {
 protected:
  Value Rows(const Shape& shape) { return graph_.Input({shape, Scope::kRow}); }
  Value Weights(const Shape& shape) { return graph_.Input({shape}); }

  Graph graph_;
  const Value x_ = Rows({3});
  const Value w_ = Weights({3});
  const Op& add_ = ElementwiseOp(Function::kAdd);
};

TEST_F(GraphTest, AResultHasTheWidestScopeOfItsInputs) {
  EXPECT_EQ((w_ * 2).scope(), Scope::kReplicated);
  EXPECT_EQ((w_ * x_).scope(), Scope::kRow);
  EXPECT_EQ(Broadcast(w_, x_.type()).scope(), Scope::kRow);
  EXPECT_EQ((x_ + LaneTotal(x_) * w_).scope(), Scope::kLane);
  EXPECT_EQ((w_ + SumOverBatch(LaneTotal(x_))).scope(), Scope::kBatch);
  ASSERT_OK(graph_.status());
}

TEST_F(GraphTest, OnlyAllReduceReadsALaneSum) {
  const Value sum = graph_.Add(kLaneSum, {x_}, {{0}});
  EXPECT_EQ(sum.scope(), Scope::kLaneSum);
  const auto refused = IsBadInput("a lane sum goes to all_reduce");
  EXPECT_THAT(graph_.TryAdd(add_, {sum, sum}), refused);
  EXPECT_THAT(graph_.TryAdd(kReshape, {sum}, {{1, 3}}), refused);
  EXPECT_THAT(graph_.TryAdd(kAllReduce, {w_}), refused);
  EXPECT_THAT(graph_.TryAdd(kAllReduce, {AllReduce(sum)}), refused);
}

TEST_F(GraphTest, RowsMayReadASumOverTheBatch) {
  const Value total = SumOverBatch(x_) + w_;
  EXPECT_EQ((x_ + total).scope(), Scope::kRow);
  EXPECT_EQ(Broadcast(total, x_.type()).scope(), Scope::kRow);
  EXPECT_EQ(MatMul(x_, Reshape(total, {3, 1})).scope(), Scope::kRow);
  EXPECT_EQ((LaneTotal(x_) + total).scope(), Scope::kLane);
  ASSERT_OK(graph_.status());
}

TEST_F(GraphTest, RefusesANodeThatDoesNotFitItsOpAndAddsNothing) {
  const Value matrix = Weights({3, 2});
  const Value image = Rows({2, 2, 1});
  const struct {
    const Op& op;
    std::vector<Value> inputs;
    std::vector<int64_t> integers;
    const char* message;
  } mistakes[] = {
      {add_, {x_}, {}, "needs 2 inputs"},
      {add_, {x_, matrix}, {}, "add of [3] and [3, 2] needs shapes that"},
      {kConcat, {}, {0}, "needs inputs"},
      {kConcat, {x_, w_}, {0}, "differ only on axis 0"},
      {kMatMul, {x_, image}, {0}, "input 1 to be without rows"},
      {kMatMul, {x_, matrix}, {}, "needs 1 integer"},
      {kMatMul, {x_, matrix}, {1}, "a row for each position"},
      {kLaneTotal, {w_}, {}, "input 0 to have rows"},
      {kIfTraining, {x_, w_}, {}, "two values that are alike"},
      {kReshape, {x_}, {-1, -3}, "as many elements"},
      {kTranspose, {matrix}, {1, 1}, "each axis once"},
      {kSlice, {x_}, {0, 1, 3, 1}, "inside its axis"},
      {kSlice, {x_}, {0, 1, 3, -1}, "inside its axis"},
      {kSlice, {x_}, {0, 0, 1, int64_t{1} << 40}, "an integer as large as"},
      {kReduceSum, {x_}, {0, 2}, "has no axes from 0 to 2"},
      {kBroadcast, {x_}, {0, 3}, "of the shape [0, 3]"},
      {kBroadcast, {x_}, {1 << 20, 1 << 20, 3}, "past the limit"},
      {kMaxPool, {image}, {1, 1, 1, 1, 0, 0, 3, 2}, "windows that all touch"},
  };
  const size_t nodes = graph_.nodes().size();
  for (const auto& [op, inputs, integers, message] : mistakes)
    EXPECT_THAT(graph_.TryAdd(op, inputs, {integers}), IsBadInput(message));
  EXPECT_EQ(graph_.nodes().size(), nodes);
  ASSERT_OK(graph_.status());
}

TEST_F(GraphTest, KeepsItsFirstFailure) {
  const Value stand_in = MatMul(x_, Weights({4, 2}));
  const Value y = Lstm(Softmax(stand_in) + w_, w_, true);
  EXPECT_THAT(Gradients({{y, Constant(graph_, 1)}}, {w_}), testing::SizeIs(1));
  EXPECT_THAT(graph_.status(), IsBadInput("matmul of [3] and [4, 2]"));
}

TEST(GraphStandInTest, EveryCaseCanBeBuiltAfterAFailure) {
  for (const OpCase& op_case : OpCases()) {
    Example e(1, 1, 1);
    LeakyRelu(e.Rows({}), -1);
    e.Minimize(op_case.build(e));
    e.Differentiate();
    EXPECT_THAT(e.graph.status(), IsBadInput("a slope of at least 0"));
  }
}

TEST_F(GraphTest, FindsOnlyStoredOpsByName) {
  for (const Op* op : StoredOps()) EXPECT_EQ(FindStoredOp(op->name), op);
  for (const char* name : {"input", "dropout", "lane_sum", "relu_gradient", ""})
    EXPECT_EQ(FindStoredOp(name), nullptr) << name;
}

}  // namespace
}  // namespace lockstep::graph::test
