#include "tests/graph/random_graph.h"

#include <ranges>
#include <vector>

#include "common/graph/ops.h"
#include "tests/graph/random_model.h"

namespace lockstep::graph::test {
namespace {

bool IsInput(Value value) { return value.node().op == &kInput; }

// The newest values that nothing reads become outputs, apart from some dead
// code. So do a few that are read, which keeps fusion from removing them.
void ChooseOutputs(Example& e, const std::vector<Value>& values,
                   bool training) {
  for (const Value value : std::views::reverse(values)) {
    const bool read = NodesBehind(e.graph, e.outputs)[value.node().id];
    const bool wanted = e.outputs.empty() || e.draws.OneIn(8) != !read;
    if (!wanted || (IsInput(value) && !value.has_rows())) continue;
    if (training) {
      e.Minimize(value);
    } else {
      e.outputs.push_back(value);
    }
  }
  // A loss need not be an output.
  if (training && e.draws.OneIn(3)) e.outputs.clear();
}

void AddPenaltiesAndMetrics(Example& e, const std::vector<Value>& values) {
  for (const Value value : values) {
    if (!e.draws.OneIn(8)) continue;
    if (value.has_rows()) {
      const int axes = e.draws.Between(0, value.rank());
      e.outputs.push_back(SumOverBatch(value, axes) / 8);
    } else {
      const Value penalty = e.draws.OneIn(2) ? value * value : Abs(value);
      e.terms.push_back({penalty, Constant(e.graph, 0.25F)});
    }
  }
}

// Replaces most weights. The rules read old weights after new ones are ready,
// some move a weight's elements, and some take their result straight from
// another weight's memory.
void AddUpdates(Example& e, const std::vector<Value>& values) {
  std::vector<size_t> weights;
  std::vector<Value> expressions;
  for (size_t i = 0; i < e.inputs.size(); ++i) {
    if (e.inputs[i].differentiable && !e.inputs[i].value.has_rows())
      weights.push_back(i);
  }
  for (const Value value : values) {
    if (!value.has_rows()) expressions.push_back(value);
  }
  for (const size_t i : weights) {
    const Value w = e.inputs[i].value;
    const Value g = e.inputs[i].gradient;
    const Value other = e.draws.From(expressions);
    Value updated;
    switch (e.draws.Between(0, 8)) {
      case 0:
        updated = w - 0.1 * g;
        break;
      case 1: {
        const Value velocity = 0.9 * e.Noise(w.type()) - g;
        e.inputs.back().replacement = velocity;
        updated = w + velocity;
        break;
      }
      case 2:
        updated = w - g / Max(ReduceNorm(g, 0, g.rank()), 1);
        break;
      case 3:
        updated = w - g * Reshape(ReduceSum(other, 0, other.rank()), {});
        break;
      case 4:
        if (other.count() >= w.count()) {
          const Value flat = Reshape(other, {other.count()});
          updated = Reshape(Slice(flat, 0, 0, w.count()), w.shape());
        }
        break;
      case 5:
        if (other.shape() == w.shape() && !IsInput(other)) updated = other;
        break;
      case 6:
        if (w.rank() > 0) updated = Reverse(w, -1);
        break;
      case 7:
        if (w.rank() > 0) updated = w - g * Slice(w, 0, 0, 1);
        break;
      default:
        break;
    }
    e.inputs[i].replacement = updated;
  }
}

}  // namespace

std::unique_ptr<Example> RandomExample(uint64_t seed) {
  Draws draws(~seed);
  const int lanes = draws.OneIn(5) ? 8 : 4;
  const int rows =
      draws.OneIn(8) ? draws.Between(17, 22) : draws.Between(1, 13);
  auto example =
      std::make_unique<Example>(seed, lanes, rows, draws.Between(0, lanes - 1));
  const bool training = !draws.OneIn(5);
  const std::vector<Value> values = AddRandomModel(*example, training);
  ChooseOutputs(*example, values, training);
  if (training) {
    AddPenaltiesAndMetrics(*example, values);
    example->Differentiate();
    AddUpdates(*example, values);
  }
  return example;
}

}  // namespace lockstep::graph::test
