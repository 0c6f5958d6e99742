// Values keep Keras's layout between layers. Runtimes remove the transpositions
// that cancel.
#include <algorithm>
#include <numbers>

#include "absl/strings/str_cat.h"
#include "common/interop/onnx/parts.h"
#include "glog/logging.h"

namespace lockstep::client {
namespace {

using Sizes = google::protobuf::RepeatedField<int32_t>;

Value Activate(const v1::Activation& spec, const Value& x, Graph& graph) {
  switch (spec.kind_case()) {
    case v1::Activation::kRelu:
      return graph.Op("Relu", {x});
    case v1::Activation::kLeakyRelu:
      return graph.Op(
          "LeakyRelu", {x},
          {{"alpha", static_cast<float>(spec.leaky_relu().has_negative_slope()
                                            ? spec.leaky_relu().negative_slope()
                                            : 0.2)}});
    case v1::Activation::kTanh:
      return graph.Op("Tanh", {x});
    case v1::Activation::kSigmoid:
      return graph.Op("Sigmoid", {x});
    case v1::Activation::kSoftmax:
      return graph.Op("Softmax", {x});
    case v1::Activation::kGelu:
      return AddGelu(x, graph);
    case v1::Activation::kSilu:
      return graph.Op("Mul", {x, graph.Op("Sigmoid", {x})});
    case v1::Activation::kElu:
      return graph.Op("Elu", {x},
                      {{"alpha", static_cast<float>(spec.elu().alpha())}});
    case v1::Activation::kLinear:
    case v1::Activation::KIND_NOT_SET:
      break;
  }
  return x;
}

// Translates one layer.
class LayerTranslator {
 public:
  LayerTranslator(const Model& model, int index, Graph& graph)
      : model_(model),
        spec_(model.info.job().model(index)),
        layer_(model.architecture.layers[index]),
        input_(index == 0 ? model.architecture.input
                          : model.architecture.layers[index - 1].output),
        graph_(graph) {}

  Value Apply(const Value& x) {
    if (spec_.has_lstm() || spec_.has_gru() || spec_.has_bidirectional())
      return Recur(x);
    return Activate(layer_.activation, BeforeActivation(x), graph_);
  }

 private:
  Value BeforeActivation(const Value& x) {
    switch (spec_.kind_case()) {
      case v1::Layer::kDense: {
        const Value y = graph_.Op("MatMul", {x, Weights("kernel")});
        return spec_.dense().use_bias() ? graph_.Op("Add", {y, Weights("bias")})
                                        : y;
      }
      case v1::Layer::kConv1D:
        return Convolve(spec_.conv1d(), x);
      case v1::Layer::kConv2D:
        return Convolve(spec_.conv2d(), x);
      case v1::Layer::kMaxPooling1D:
        return Pool("MaxPool", spec_.max_pooling1d(), x);
      case v1::Layer::kMaxPooling2D:
        return Pool("MaxPool", spec_.max_pooling2d(), x);
      case v1::Layer::kAveragePooling1D:
        return Pool("AveragePool", spec_.average_pooling1d(), x);
      case v1::Layer::kAveragePooling2D:
        return Pool("AveragePool", spec_.average_pooling2d(), x);
      case v1::Layer::kGlobalMaxPooling1D:
      case v1::Layer::kGlobalMaxPooling2D:
        return Reduce("ReduceMax", x);
      case v1::Layer::kGlobalAveragePooling1D:
      case v1::Layer::kGlobalAveragePooling2D:
        return Reduce("ReduceMean", x);
      case v1::Layer::kFlatten:
      case v1::Layer::kReshape:
        return graph_.Reshape(x, layer_.output);
      case v1::Layer::kEmbedding:
        return Embed(x);
      case v1::Layer::kLayerNormalization:
        return graph_.Op(
            "LayerNormalization", {x, Weights("gamma"), Weights("beta")},
            {{"epsilon",
              static_cast<float>(spec_.layer_normalization().epsilon())}});
      case v1::Layer::kBatchNormalization:
        return NormalizeBatch(x);
      // These do nothing in prediction, or nothing but their activation.
      case v1::Layer::kDropout:
      case v1::Layer::kActivation:
      case v1::Layer::kRelu:
      case v1::Layer::kLeakyRelu:
      case v1::Layer::kTanh:
      case v1::Layer::kSigmoid:
      case v1::Layer::kSoftmax:
      case v1::Layer::kGelu:
      case v1::Layer::kSilu:
      case v1::Layer::kElu:
        return x;
      // Apply() takes the recurrent layers, and every checked layer has a kind.
      case v1::Layer::kLstm:
      case v1::Layer::kGru:
      case v1::Layer::kBidirectional:
      case v1::Layer::KIND_NOT_SET:
        break;
    }
    LOG(FATAL) << layer_.name << " has no translation";
  }

  const Parameter& Find(std::string_view name) const {
    const auto& all = model_.architecture.network.parameters();
    const auto found = std::ranges::find(
        all, absl::StrCat(layer_.name, "/", name), &Parameter::name);
    CHECK(found != all.end()) << name;
    return *found;
  }

  absl::Span<const float> Values(std::string_view name) const {
    const Parameter& parameter = Find(name);
    return absl::MakeSpan(model_.weights)
        .subspan(parameter.offset, ElementCount(parameter.shape));
  }

  Value Weights(std::string_view name) {
    return graph_.Floats(Find(name).shape, Values(name));
  }

  bool IsImage() const { return input_.size() == 3; }

  Shape EachAxis(const Sizes& sizes, int64_t otherwise) const {
    if (sizes.empty()) return Shape(input_.size() - 1, otherwise);
    return IsImage() ? Shape{sizes[0], *sizes.rbegin()} : Shape{sizes[0]};
  }

  // `inputs` start with x.
  Value Slide(const std::string& op, std::vector<Value> inputs,
              const Shape& window, const Shape& strides, v1::Padding padding) {
    const size_t axes = window.size();
    Shape pads(2 * axes);
    for (size_t i = 0; padding != v1::PADDING_VALID && i < axes; ++i) {
      const int64_t both = std::max<int64_t>(
          (layer_.output[i] - 1) * strides[i] + window[i] - input_[i], 0);
      pads[i] = padding == v1::PADDING_CAUSAL ? window[i] - 1 : both / 2;
      pads[axes + i] = std::max<int64_t>(both - pads[i], 0);
    }
    inputs[0] = graph_.Transpose(
        inputs[0], IsImage() ? Shape{0, 3, 1, 2} : Shape{0, 2, 1});
    const Value y = graph_.Op(
        op, inputs,
        {{"kernel_shape", window}, {"strides", strides}, {"pads", pads}});
    return graph_.Transpose(y, IsImage() ? Shape{0, 2, 3, 1} : Shape{0, 2, 1});
  }

  Value Convolve(const v1::Convolution& spec, const Value& x) {
    const Shape window = EachAxis(spec.kernel_size(), 1);
    const absl::Span<const float> kernel = Values("kernel");
    const int64_t channels = input_.back();
    std::vector<float> turned;
    for (int64_t filter = 0; filter < spec.filters(); ++filter) {
      for (int64_t channel = 0; channel < channels; ++channel) {
        for (int64_t at = 0; at < ElementCount(window); ++at) {
          turned.push_back(
              kernel[(at * channels + channel) * spec.filters() + filter]);
        }
      }
    }
    Shape shape = {spec.filters(), channels};
    shape.insert(shape.end(), window.begin(), window.end());
    std::vector<Value> inputs = {x, graph_.Floats(shape, turned)};
    if (spec.use_bias()) inputs.push_back(Weights("bias"));
    return Slide("Conv", inputs, window, EachAxis(spec.strides(), 1),
                 spec.padding());
  }

  Value Pool(const std::string& op, const v1::Pooling& spec, const Value& x) {
    const Shape window = EachAxis(spec.pool_size(), 2);
    return Slide(op, {x}, window,
                 spec.strides().empty() ? window : EachAxis(spec.strides(), 1),
                 spec.padding());
  }

  Value Reduce(const std::string& op, const Value& x) {
    return graph_.Op(op, {x},
                     {{"axes", IsImage() ? Shape{1, 2} : Shape{1}},
                      {"keepdims", int64_t{0}}});
  }

  Value Embed(const Value& x) {
    const v1::Encoding& encoding = model_.info.encoding();
    const int64_t words = encoding.text().length();
    const int64_t all = ElementCount(input_);
    const auto look_up = [&](const Value& ids) {
      return graph_.Op(
          "Gather", {Weights("embeddings"), graph_.Cast(ids, Graph::kInt64)});
    };
    if (words == 0) return look_up(x);
    const Value row = graph_.Reshape(x, {all});
    Value vectors = look_up(graph_.Slice(row, 1, 0, words));
    if (words == all) return vectors;
    const Value others = graph_.Unsqueeze(graph_.Slice(row, 1, words, all), 1);
    return graph_.Concat(
        {vectors, graph_.Op("Tile", {others, graph_.Integers({1, words, 1})})});
  }

  Value NormalizeBatch(const Value& x) {
    const Value spread =
        graph_.Op("Add", {Weights("moving_variance"),
                          graph_.Float(spec_.batch_normalization().epsilon())});
    const Value factor =
        graph_.Op("Div", {Weights("gamma"), graph_.Op("Sqrt", {spread})});
    const Value centred = graph_.Op("Sub", {x, Weights("moving_mean")});
    return graph_.Op("Add",
                     {graph_.Op("Mul", {centred, factor}), Weights("beta")});
  }

  Value Recur(const Value& x) {
    const bool both = spec_.has_bidirectional();
    const bool gru = spec_.has_gru() || spec_.bidirectional().has_gru();
    const int64_t directions = both ? 2 : 1;
    const int64_t units = layer_.output.back() / directions;
    // Keras's LSTM has the gates i, f, c, o, and ONNX's i, o, f, c.
    const Shape gates = gru ? Shape{0, 1, 2} : Shape{0, 3, 1, 2};
    const int64_t width = std::ssize(gates) * units;
    const auto append_turned = [&](absl::Span<const float> matrix,
                                   std::vector<float>& to) {
      for (int64_t i = 0; i < width; ++i) {
        for (size_t at = gates[i / units] * units + i % units;
             at < matrix.size(); at += width)
          to.push_back(matrix[at]);
      }
    };
    std::vector<float> kernels;
    std::vector<float> recurrent;
    std::vector<float> biases;
    for (int64_t i = 0; i < directions; ++i) {
      const std::string side = !both ? "" : i == 0 ? "forward/" : "backward/";
      append_turned(Values(side + "kernel"), kernels);
      append_turned(Values(side + "recurrent_kernel"), recurrent);
      append_turned(Values(side + "bias").first(width), biases);
      if (gru) append_turned(Values(side + "bias").last(width), biases);
      biases.resize((i + 1) * 2 * width);
    }
    Graph::Attributes attributes = {
        {"hidden_size", units},
        {"direction", std::string(both ? "bidirectional" : "forward")}};
    if (gru) attributes["linear_before_reset"] = int64_t{1};
    const bool sequences = layer_.output.size() == 2;
    const Value y =
        graph_.Op(gru ? "GRU" : "LSTM",
                  {graph_.Transpose(x, {1, 0, 2}),
                   graph_.Floats({directions, width, input_.back()}, kernels),
                   graph_.Floats({directions, width, units}, recurrent),
                   graph_.Floats({directions, 2 * width}, biases)},
                  attributes, sequences ? 0 : 1);
    return graph_.Reshape(
        graph_.Transpose(y, sequences ? Shape{2, 0, 1, 3} : Shape{1, 0, 2}),
        layer_.output);
  }

  const Model& model_;
  const v1::Layer& spec_;
  const LayerSummary& layer_;
  const Shape& input_;
  Graph& graph_;
};

}  // namespace

Value AddGelu(const Value& x, Graph& graph) {
  const Value erf = graph.Op(
      "Erf", {graph.Op("Div", {x, graph.Float(std::numbers::sqrt2_v<float>)})});
  const Value doubled =
      graph.Op("Mul", {x, graph.Op("Add", {erf, graph.Float(1)})});
  return graph.Op("Mul", {doubled, graph.Float(0.5F)});
}

Value AddLayers(const Model& model, Value x, Graph& graph) {
  for (int i = 0; i < model.info.job().model_size(); ++i)
    x = LayerTranslator(model, i, graph).Apply(x);
  return graph.Reshape(x, {model.architecture.network.output_width()});
}

}  // namespace lockstep::client
