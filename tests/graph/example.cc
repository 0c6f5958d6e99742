#include "tests/graph/example.h"

#include <utility>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "common/graph/op.h"
#include "glog/logging.h"

namespace lockstep::graph::test {

Example::Example(uint64_t seed, int lanes, int64_t rows, int phase)
    : draws(seed), batch{lanes, {0, lanes}, phase, rows}, row_keys(rows) {
  for (uint64_t& key : row_keys) key = draws.Bits();
}

Value Example::Given(const Type& type, Floats data) {
  CHECK_EQ(std::ssize(data), SizeOf(type));
  inputs.push_back({graph.Input(type), std::move(data)});
  return inputs.back().value;
}

Value Example::Noise(const Type& type) {
  Floats data(SizeOf(type));
  for (float& each : data) each = draws.Signed();
  return Given(type, std::move(data));
}

Value Example::Variable(const Type& type) {
  const Value value = Noise(type);
  inputs.back().differentiable = true;
  return value;
}

Value Example::Ids(const Shape& shape, int64_t low, int64_t high) {
  const Type type = {shape, Scope::kRow};
  Floats data(SizeOf(type));
  for (float& each : data) each = static_cast<float>(draws.Between(low, high));
  return Given(type, std::move(data));
}

Value Example::Packed(const std::vector<PackedSegment>& segments) {
  int64_t width = 0;
  for (const PackedSegment& segment : segments) width += segment.packed_width();
  Floats data;
  for (int64_t row = 0; row < batch.batch_rows; ++row) {
    for (const auto [plain, one_hot] : segments) {
      for (int64_t i = 0; i < plain; ++i) data.push_back(draws.Signed());
      if (one_hot > 0)
        data.push_back(static_cast<float>(draws.Between(-1, one_hot - 1)));
    }
  }
  return Given({{width}, Scope::kRow}, std::move(data));
}

void Example::Minimize(Value value) {
  outputs.push_back(value);
  terms.push_back(
      {value, Noise({value.shape(),
                     value.has_rows() ? Scope::kRow : Scope::kReplicated})});
}

void Example::Differentiate() {
  std::vector<Value> variables;
  for (const Input& input : inputs) {
    if (input.differentiable) variables.push_back(input.value);
  }
  const std::vector<Value> gradients = Gradients(terms, variables);
  auto next = gradients.begin();
  for (Input& input : inputs) {
    if (input.differentiable) input.gradient = *next++;
  }
}

std::vector<Value> Example::Results() const {
  std::vector<Value> results = outputs;
  for (const auto member : {&Input::gradient, &Input::replacement}) {
    for (const Input& input : inputs) {
      if (input.*member) results.push_back(input.*member);
    }
  }
  return results;
}

int64_t Example::SizeOf(const Type& type) const {
  return ElementCount(type.shape) * (type.has_rows() ? batch.batch_rows : 1);
}

std::string Example::Text() const {
  const auto name = [](std::string* out, Value value) {
    absl::StrAppend(out, "v", value.id());
  };
  std::string text =
      absl::StrFormat("%d rows in %d lanes, from lane %d\n", batch.batch_rows,
                      batch.lanes, batch.phase);
  for (const Node& node : graph.nodes()) {
    const Value result = node.outputs[0];
    absl::StrAppendFormat(
        &text, "%s = %s(%s) {%s} %g: %s%s\n",
        absl::StrJoin(node.outputs, ", ", name), node.op->name,
        absl::StrJoin(node.inputs, ", ", name),
        absl::StrJoin(node.attributes.integers, ", "), node.attributes.number,
        result.has_rows() ? "rows of " : "", ShapeText(result.shape()));
  }
  for (const auto& [value, weight] : terms) {
    absl::StrAppendFormat(&text, "minimize v%d * v%d\n", value.id(),
                          weight.id());
  }
  for (const Input& input : inputs) {
    if (input.gradient) {
      absl::StrAppendFormat(&text, "v%d is the gradient of v%d\n",
                            input.gradient.id(), input.value.id());
    }
    if (input.replacement) {
      absl::StrAppendFormat(&text, "v%d replaces v%d\n", input.replacement.id(),
                            input.value.id());
    }
  }
  return absl::StrCat(text, "outputs: ", absl::StrJoin(outputs, ", ", name));
}

}  // namespace lockstep::graph::test
