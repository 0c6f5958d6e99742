#include "tests/graph/float64_check.h"

#include <algorithm>
#include <cmath>
#include <optional>

#include "common/graph/ops.h"
#include "gtest/gtest.h"
#include "tests/graph/float64_ops.h"
#include "tests/graph/float64_tokens.h"

namespace lockstep::graph::test {
namespace {

// As a share of the largest value that an error could come from.
constexpr double kTolerance = 2e-5;
constexpr double kDifferenceStep = 1e-6;

Table TableOf(Value value, const Floats& data) {
  return Eigen::Map<const Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic,
                                        Eigen::RowMajor>>(
             data.data(), std::ssize(data) / value.count(), value.count())
      .cast<double>();
}

// Evaluates the values that it is asked for, on the whole batch.
class Interpreter {
 public:
  explicit Interpreter(const Example& example)
      : example_(example), values_(example.graph.value_count()) {
    for (const Example::Input& input : example.inputs)
      Set(input.value, TableOf(input.value, input.data));
    for (int64_t row = 0; row < example.batch.batch_rows; ++row) {
      batch_.lanes.push_back(
          static_cast<int>((example.batch.phase + row) % example.batch.lanes));
    }
    std::ranges::sort(batch_.lanes);
    batch_.keys = example.row_keys;
  }

  void Set(Value value, const Table& table) { values_[value.id()] = table; }

  const Table& Get(Value value) {
    std::optional<Table>& known = values_[value.id()];
    if (known) return *known;
    std::vector<const Table*> inputs;
    for (const Value input : value.node().inputs) inputs.push_back(&Get(input));
    known = Apply(value.node(), inputs);
    if (known->size() > 0)
      largest_ = std::max(largest_, known->lpNorm<Eigen::Infinity>());
    return *known;
  }

  // A weight must be like its term, or else one number.
  double Objective() {
    double sum = 0;
    for (const auto& [value, weight] : example_.terms) {
      const Table& weights = Get(weight);
      sum += weights.size() == 1 ? Get(value).sum() * weights(0)
                                 : Get(value).cwiseProduct(weights).sum();
    }
    return sum;
  }

  const Kinks& kinks() const { return kinks_; }
  // Among all that it has computed, and at least 1.
  double largest() const { return largest_; }

 private:
  Table Apply(const Node& node, const std::vector<const Table*>& inputs) {
    const Value packed =
        node.op == &kUnpackTokens ? node.inputs[0] : node.outputs[0];
    if (!packed.packing()) return ApplyInFloat64(node, inputs, batch_, kinks_);
    const PackedRows rows(packed.packing(),
                          Get(packed.graph().value(packed.packing().lengths)),
                          batch_);
    const std::optional<Table> own = rows.Apply(node, *inputs[0]);
    return own ? *own : ApplyInFloat64(node, inputs, rows.tokens, kinks_);
  }

  const Example& example_;
  std::vector<std::optional<Table>> values_;
  BatchRows batch_;
  Kinks kinks_;
  double largest_ = 1;
};

void ExpectValue(Interpreter& interpreter, Value value, const Floats& actual) {
  const Table& expected = interpreter.Get(value);
  ASSERT_EQ(std::ssize(actual), expected.size());
  for (int64_t i = 0; i < expected.size(); ++i) {
    ASSERT_NEAR(actual[i], expected(i), kTolerance * interpreter.largest())
        << "element " << i << " of v" << value.id();
  }
}

// The objective's slope as `input` moves along `direction`, or nothing if the
// two points do not have the same `kinks` as the example.
std::optional<double> Slope(const Example& example, const Kinks& kinks,
                            Value input, const Table& direction) {
  double rise = 0;
  for (const double sign : {1, -1}) {
    Interpreter moved(example);
    moved.Set(input, moved.Get(input) + sign * kDifferenceStep * direction);
    rise += sign * moved.Objective();
    if (moved.kinks().sides != kinks.sides) return std::nullopt;
  }
  return rise / (2 * kDifferenceStep);
}

std::vector<Table> Directions(const Table& gradient, int elements,
                              Draws& draws) {
  std::vector<Table> directions;
  const Table none = Table::Zero(gradient.rows(), gradient.cols());
  const bool all = gradient.size() <= elements;
  for (int i = 0; i < std::min<int64_t>(gradient.size(), elements); ++i) {
    directions.emplace_back(none)(all ? i : draws.Between(0, none.size() - 1)) =
        1;
  }
  for (int i = 0; !all && i < 2; ++i) {
    Table& direction = directions.emplace_back(none);
    for (int64_t j = 0; j < none.size(); ++j)
      direction(j) = draws.OneIn(2) ? 1 : -1;
  }
  return directions;
}

}  // namespace

bool ExpectFloat64Agrees(const Example& example,
                         const std::vector<Floats>& results, int elements) {
  Interpreter interpreter(example);
  interpreter.Objective();
  const Kinks objective_kinks = interpreter.kinks();
  for (const Value output : example.outputs) interpreter.Get(output);
  if (interpreter.kinks().too_close) return false;

  auto result = results.begin();
  for (const Value output : example.outputs)
    ExpectValue(interpreter, output, *result++);

  // The ops of a backward pass have no definitions here, so what follows the
  // gradients starts from the device's.
  Interpreter optimizer(example);
  Draws draws(0);
  bool complete = true;
  for (const Example::Input& input : example.inputs) {
    if (!input.gradient) continue;
    const Table gradient = TableOf(input.value, *result++);
    optimizer.Set(input.gradient, gradient);
    const double scale =
        std::max(interpreter.largest(), gradient.lpNorm<Eigen::Infinity>());
    for (const Table& direction : Directions(gradient, elements, draws)) {
      const std::optional<double> slope =
          Slope(example, objective_kinks, input.value, direction);
      complete = complete && slope;
      if (!slope) continue;
      EXPECT_NEAR(gradient.cwiseProduct(direction).sum(), *slope,
                  kTolerance * scale * direction.norm())
          << "the gradient of v" << input.value.id();
    }
  }
  for (const Example::Input& input : example.inputs) {
    if (input.replacement) ExpectValue(optimizer, input.replacement, *result++);
  }
  return complete;
}

}  // namespace lockstep::graph::test
