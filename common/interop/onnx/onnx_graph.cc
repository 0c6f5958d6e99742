#include "common/interop/onnx/onnx_graph.h"

#include <algorithm>
#include <climits>
#include <utility>

#include "absl/functional/overload.h"
#include "absl/status/status_macros.h"
#include "common/base/messages.h"
#include "onnx/onnx_pb.h"

namespace lockstep::client {
namespace {

using onnx::AttributeProto;

constexpr char kMlDomain[] = "ai.onnx.ml";

void Describe(const OnnxGraph::Port& port, onnx::ValueInfoProto& info) {
  info.set_name(port.name);
  info.set_doc_string(port.meaning);
  onnx::TypeProto::Tensor& tensor = *info.mutable_type()->mutable_tensor_type();
  tensor.set_elem_type(port.type);
  tensor.mutable_shape()->add_dim()->set_dim_param("rows");
  for (const int64_t size : port.row) {
    auto& axis = *tensor.mutable_shape()->add_dim();
    size == OnnxGraph::kTokens ? axis.set_dim_param("tokens")
                               : axis.set_dim_value(size);
  }
}

void Set(const OnnxGraph::Attribute& value, AttributeProto& attribute) {
  attribute.set_type(std::visit(
      absl::Overload{
          [&](int64_t number) {
            attribute.set_i(number);
            return AttributeProto::INT;
          },
          [&](float number) {
            attribute.set_f(number);
            return AttributeProto::FLOAT;
          },
          [&](const std::string& text) {
            attribute.set_s(text);
            return AttributeProto::STRING;
          },
          [&](const Shape& numbers) {
            attribute.mutable_ints()->Add(numbers.begin(), numbers.end());
            return AttributeProto::INTS;
          },
          [&](const std::vector<std::string>& texts) {
            attribute.mutable_strings()->Add(texts.begin(), texts.end());
            return AttributeProto::STRINGS;
          }},
      value));
}

onnx::TensorProto& AddConstant(const OnnxValue& name, OnnxGraph::Type type,
                               const Shape& shape, onnx::GraphProto& graph) {
  onnx::TensorProto& tensor = *graph.add_initializer();
  tensor.set_name(name);
  tensor.set_data_type(type);
  tensor.mutable_dims()->Add(shape.begin(), shape.end());
  return tensor;
}

}  // namespace

absl::Status OnnxGraph::CheckBytes(int64_t bytes) {
  if (bytes <= INT_MAX) return absl::OkStatus();
  return BadInput("the model is over the 2 GiB that one ONNX file can hold");
}

OnnxGraph::OnnxGraph()
    : model_(std::make_unique<onnx::ModelProto>()),
      graph_(*model_->mutable_graph()) {}

OnnxGraph::~OnnxGraph() = default;

OnnxValue OnnxGraph::NewName(std::string_view kind) {
  OnnxValue name = absl::StrCat("/", kind, "/", names_.size());
  while (!names_.insert(name).second) name += '_';
  return name;
}

OnnxValue OnnxGraph::Input(Port port) {
  while (!names_.insert(port.name).second) port.name += '_';
  Describe(port, *graph_.add_input());
  return inputs_.emplace_back(std::move(port)).name;
}

void OnnxGraph::Output(Port port, const OnnxValue& value) {
  while (!names_.insert(port.name).second) port.name += '_';
  Op("Identity", {value});
  graph_.mutable_node()->rbegin()->set_output(0, port.name);
  Describe(port, *graph_.add_output());
  outputs_.push_back(std::move(port));
}

OnnxValue OnnxGraph::Floats(const Shape& shape,
                            absl::Span<const float> values) {
  OnnxValue name = NewName("floats");
  AddConstant(name, kFloat, shape, graph_)
      .set_raw_data(values.data(), values.size() * sizeof(float));
  return name;
}

OnnxValue OnnxGraph::Doubles(absl::Span<const double> values) {
  OnnxValue name = NewName("doubles");
  AddConstant(name, kDouble, {std::ssize(values)}, graph_)
      .mutable_double_data()
      ->Add(values.begin(), values.end());
  return name;
}

OnnxValue OnnxGraph::Integers(const Shape& values) {
  OnnxValue name = NewName("integers");
  AddConstant(name, kInt64, {std::ssize(values)}, graph_)
      .mutable_int64_data()
      ->Add(values.begin(), values.end());
  return name;
}

OnnxValue OnnxGraph::Strings(absl::Span<const std::string> values) {
  OnnxValue name = NewName("strings");
  AddConstant(name, kString, {std::ssize(values)}, graph_)
      .mutable_string_data()
      ->Add(values.begin(), values.end());
  return name;
}

OnnxValue OnnxGraph::Integer(int64_t value) {
  OnnxValue name = NewName("integer");
  AddConstant(name, kInt64, {}, graph_).add_int64_data(value);
  return name;
}

OnnxValue OnnxGraph::Op(const std::string& type,
                        const std::vector<OnnxValue>& inputs,
                        const Attributes& attributes, int output) {
  onnx::NodeProto& node = *graph_.add_node();
  node.set_op_type(type);
  if (type == "LabelEncoder") node.set_domain(kMlDomain);
  node.mutable_input()->Add(inputs.begin(), inputs.end());
  for (const auto& [name, value] : attributes) {
    AttributeProto& attribute = *node.add_attribute();
    attribute.set_name(name);
    Set(value, attribute);
  }
  for (int i = 0; i <= output; ++i) node.add_output(NewName(type));
  node.set_name(node.output(output));
  return node.name();
}

OnnxValue OnnxGraph::Slice(const OnnxValue& x, int64_t axis, int64_t begin,
                           int64_t end) {
  const OnnxValue begins = Integers({begin});
  const OnnxValue ends = Integers({end});
  return Op("Slice", {x, begins, ends, Integers({axis})});
}

OnnxValue OnnxGraph::Reshape(const OnnxValue& x, Shape rest, int axes) {
  rest.insert(rest.begin(), axes, 0);
  return Op("Reshape", {x, Integers(rest)});
}

OnnxValue OnnxGraph::Concat(const std::vector<OnnxValue>& parts) {
  return parts.size() == 1 ? parts[0]
                           : Op("Concat", parts, {{"axis", int64_t{-1}}});
}

absl::StatusOr<std::string> OnnxGraph::Serialize(
    const std::string& name,
    const std::map<std::string, std::string>& metadata) {
  graph_.set_name(name.empty() ? "model" : name);
  model_->set_ir_version(8);
  model_->set_producer_name("lockstep");
  model_->add_opset_import()->set_version(17);
  // Some runtimes lack this domain, so it is named only if it is needed.
  if (std::ranges::any_of(graph_.node(), &onnx::NodeProto::has_domain)) {
    onnx::OperatorSetIdProto& ml = *model_->add_opset_import();
    ml.set_domain(kMlDomain);
    ml.set_version(2);
  }
  for (const auto& [key, value] : metadata) {
    onnx::StringStringEntryProto& entry = *model_->add_metadata_props();
    entry.set_key(key);
    entry.set_value(value);
  }
  ABSL_RETURN_IF_ERROR(
      CheckBytes(static_cast<int64_t>(model_->ByteSizeLong())));
  return model_->SerializeAsString();
}

}  // namespace lockstep::client
