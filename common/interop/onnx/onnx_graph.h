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

// The name of a tensor in an OnnxGraph.
using OnnxValue = std::string;

// Builds one ONNX model, in opset 17. Not thread-safe.
class OnnxGraph {
 public:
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

  // Returns InvalidArgument if one file cannot hold so many bytes.
  static absl::Status CheckBytes(int64_t bytes);

  OnnxGraph();
  ~OnnxGraph();

  // A name that is taken gets a suffix.
  OnnxValue Input(Port port);
  void Output(Port port, const OnnxValue& value);
  const std::vector<Port>& inputs() const { return inputs_; }
  const std::vector<Port>& outputs() const { return outputs_; }

  OnnxValue Floats(const Shape& shape, absl::Span<const float> values);
  OnnxValue Floats(absl::Span<const float> values) {
    return Floats({std::ssize(values)}, values);
  }
  OnnxValue Doubles(absl::Span<const double> values);
  OnnxValue Integers(const Shape& values);
  OnnxValue Strings(absl::Span<const std::string> values);
  // Scalars.
  OnnxValue Float(float value) { return Floats({}, {value}); }
  OnnxValue Integer(int64_t value);

  // Returns the operator's result number `output`.
  OnnxValue Op(const std::string& type, const std::vector<OnnxValue>& inputs,
               const Attributes& attributes = {}, int output = 0);

  OnnxValue Cast(const OnnxValue& x, Type type) {
    return Op("Cast", {x}, {{"to", int64_t{type}}});
  }
  OnnxValue Transpose(const OnnxValue& x, const Shape& axes) {
    return Op("Transpose", {x}, {{"perm", axes}});
  }
  OnnxValue Unsqueeze(const OnnxValue& x, int64_t axis) {
    return Op("Unsqueeze", {x, Integers({axis})});
  }
  // The size of one axis, as a vector of one integer.
  OnnxValue SizeOf(const OnnxValue& x, int64_t axis) {
    return Op("Shape", {x}, {{"start", axis}, {"end", axis + 1}});
  }
  OnnxValue Slice(const OnnxValue& x, int64_t axis, int64_t begin, int64_t end);
  // Keeps the first `axes`, and gives the others this shape.
  OnnxValue Reshape(const OnnxValue& x, Shape rest, int axes = 1);
  // Along the last axis.
  OnnxValue Concat(const std::vector<OnnxValue>& parts);

  absl::StatusOr<std::string> Serialize(
      const std::string& name,
      const std::map<std::string, std::string>& metadata);

 private:
  OnnxValue NewName(std::string_view kind);

  const std::unique_ptr<onnx::ModelProto> model_;
  onnx::GraphProto& graph_;
  std::set<std::string> names_ = {""};
  std::vector<Port> inputs_;
  std::vector<Port> outputs_;
};

}  // namespace lockstep::client
