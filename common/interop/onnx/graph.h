// A small builder of ONNX graphs, with which the parts in parts.h write a
// model. It keeps ONNX's own headers out of their files.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "common/base/shape.h"

namespace onnx {
class GraphProto;
class ModelProto;
}  // namespace onnx

namespace lockstep::client {

// Builds one ONNX model, in opset 17. Not thread-safe.
class Graph {
 public:
  // The name of a tensor.
  using Value = std::string;
  using Attribute = std::variant<int64_t, float, std::string, Shape,
                                 std::vector<std::string>>;
  using Attributes = std::map<std::string, Attribute>;

  // As ONNX numbers them.
  enum Type { kFloat = 1, kInt64 = 7, kString = 8, kDouble = 11 };
  // A size that each call may choose, beside that of the rows.
  static constexpr int64_t kTokens = -1;

  // An input or an output, whose first axis counts rows.
  struct Port {
    std::string name;
    Type type = kFloat;
    Shape row;
    std::string meaning;
  };

  Graph();
  ~Graph();

  // A name that is taken gets a suffix.
  Value Input(Port port);
  void Output(Port port, const Value& value);
  const std::vector<Port>& inputs() const { return inputs_; }
  const std::vector<Port>& outputs() const { return outputs_; }

  Value Floats(const Shape& shape, absl::Span<const float> values);
  Value Floats(absl::Span<const float> values) {
    return Floats({std::ssize(values)}, values);
  }
  Value Doubles(absl::Span<const double> values);
  Value Integers(const Shape& values);
  Value Strings(absl::Span<const std::string> values);
  // Scalars.
  Value Float(float value) { return Floats({}, {value}); }
  Value Integer(int64_t value);

  // Returns the operator's result number `output`.
  Value Op(const std::string& type, const std::vector<Value>& inputs,
           const Attributes& attributes = {}, int output = 0);

  Value Cast(const Value& x, Type type) {
    return Op("Cast", {x}, {{"to", int64_t{type}}});
  }
  Value Transpose(const Value& x, const Shape& axes) {
    return Op("Transpose", {x}, {{"perm", axes}});
  }
  Value Unsqueeze(const Value& x, int64_t axis) {
    return Op("Unsqueeze", {x, Integers({axis})});
  }
  Value Slice(const Value& x, int64_t axis, int64_t begin, int64_t end);
  // Keeps the first `axes`, and gives the others this shape.
  Value Reshape(const Value& x, Shape rest, int axes = 1);
  // Along the last axis.
  Value Concat(const std::vector<Value>& parts);

  absl::StatusOr<std::string> Serialize(
      const std::string& name,
      const std::map<std::string, std::string>& metadata);

 private:
  Value NewName(std::string_view kind);

  const std::unique_ptr<onnx::ModelProto> model_;
  onnx::GraphProto& graph_;
  std::set<std::string> names_ = {""};
  std::vector<Port> inputs_;
  std::vector<Port> outputs_;
};

using Value = Graph::Value;

}  // namespace lockstep::client
