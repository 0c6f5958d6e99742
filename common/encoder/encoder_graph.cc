#include "common/encoder/encoder_graph.h"

#include <utility>

#include "absl/status/status_macros.h"
#include "common/base/token_row.h"
#include "common/pretrained/transformer.h"

namespace lockstep {
namespace {

// The file has each kernel with its bias below it, and each gamma with its
// beta. The network asks for the upper one first.
Value StoredWeight(const std::string& name, const Shape& shape,
                   EncoderGraph& encoder) {
  const auto add = [&](std::string whole, const Shape& whole_shape) {
    return encoder.weights
        .emplace_back(std::move(whole), encoder.graph->Input({whole_shape}))
        .value;
  };
  const size_t slash = name.rfind('/');
  if (slash == std::string::npos) return add(name, shape);
  if (name.ends_with("/bias") || name.ends_with("/beta")) {
    const Value both = encoder.weights.back().value;
    return Reshape(Slice(both, 0, both.size(0) - 1, 1), shape);
  }
  const int64_t rows = shape.size() > 1 ? shape[0] : 1;
  const Value both = add(name.substr(0, slash), {rows + 1, shape.back()});
  return Reshape(Slice(both, 0, 0, rows), shape);
}

}  // namespace

absl::StatusOr<EncoderGraph> EncoderGraph::Build(const v1::Encoder& settings,
                                                 int64_t vocabulary) {
  const int length = settings.tokenizer().length();
  v1::Encoder model = settings;
  model.set_token_ids(static_cast<int>(vocabulary));
  model.set_positions(length);

  EncoderGraph encoder;
  encoder.input =
      encoder.graph->Input({{TokenRow{length}.width()}, graph::Scope::kRow});
  const auto weight = [&](const std::string& name, const Shape& shape, bool) {
    return StoredWeight(name, shape, encoder);
  };
  const Transformer network(model, encoder.input, {weight, model.layers()},
                            /*scaled_queries=*/true);
  const Value pooled = network.Pooled(settings.pooling());
  encoder.output = settings.normalize() ? Normalized(pooled) : pooled;
  ABSL_RETURN_IF_ERROR(encoder.graph->status());
  return encoder;
}

}  // namespace lockstep
