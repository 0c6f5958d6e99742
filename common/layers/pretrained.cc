// A pretrained text or image model as a layer. common/pretrained has the
// networks, and the run's first file brings their weights.
#include <functional>

#include "absl/strings/numbers.h"
#include "common/base/token_row.h"
#include "common/layers/layer.h"
#include "common/pretrained/resnet.h"
#include "common/pretrained/transformer.h"

namespace lockstep {
namespace {

// Returns Tuning::first_trained.
absl::StatusOr<int> FirstTrainedBlock(const std::string& trainable,
                                      int blocks) {
  if (trainable == "all" || trainable == "true") return Tuning::kStem;
  if (trainable == "none" || trainable == "false") return blocks;
  int last = 0;
  if (absl::SimpleAtoi(trainable, &last) && last >= 0 && last <= blocks)
    return blocks - last;
  return BadInput(
      "trainable must be all, none, or how many of the model's %d blocks, but "
      "is %s",
      blocks, Quoted(trainable));
}

absl::StatusOr<Tuning> TuningOf(const v1::Pretrained& options, int blocks,
                                LayerContext& layer) {
  ABSL_ASSIGN_OR_RETURN(const int first,
                        FirstTrainedBlock(options.trainable(), blocks));
  const auto weight = [&layer](const std::string& name, const Shape& shape,
                               bool trained) {
    Parameter parameter = {.name = name, .shape = shape, .trainable = trained};
    // The one kernel that a model's files may lack starts as in transformers.
    if (name == "pooler/kernel")
      parameter.initializer = {.kind = Initializer::kNormal, .spread = 0.02F};
    return layer.DescribedWeight(std::move(parameter));
  };
  return Tuning{weight, layer.place().trainable ? first : blocks,
                layer.place().name};
}

Value PooledText(const v1::Pretrained& options, const v1::Encoder& model,
                 const Transformer& network) {
  if (!options.has_pooling()) return network.Pooled(model.pooling());
  switch (options.pooling()) {
    case v1::Pretrained::POOLING_MEAN:
      return network.Pooled(v1::TextOptions::POOLING_MEAN);
    case v1::Pretrained::POOLING_CLS:
      return network.Pooled(v1::TextOptions::POOLING_CLS);
    case v1::Pretrained::POOLING_MAX:
      return network.Pooled(v1::TextOptions::POOLING_MAX);
    case v1::Pretrained::POOLING_POOLER:
      return network.ThroughPooler();
    case v1::Pretrained::POOLING_NONE:
      break;
  }
  return network.tokens();
}

absl::StatusOr<Value> TextModel(const v1::Pretrained& options, Value x,
                                LayerContext& layer) {
  v1::Encoder model = *layer.place().text_model;
  if (options.has_dropout()) {
    model.set_dropout(options.dropout());
    model.set_attention_dropout(options.dropout());
  }
  ABSL_ASSIGN_OR_RETURN(Tuning tuning,
                        TuningOf(options, model.layers(), layer));
  const Transformer network(model, x, std::move(tuning));
  Value y = PooledText(options, model, network);
  const bool by_token = options.pooling() == v1::Pretrained::POOLING_NONE;
  if (by_token) layer.SetMask(network.Mask());
  const bool usually = model.normalize() && !by_token &&
                       options.pooling() != v1::Pretrained::POOLING_POOLER;
  if (options.has_normalize() ? options.normalize() : usually)
    y = Normalized(y);

  // A row's other features are put after its vector, or after each token's.
  const int64_t own = TokenRow{model.tokenizer().length()}.width();
  const int64_t others = x.count() - own;
  if (others <= 0) return y;
  return Concat({y, Broadcast(Slice(x, 0, own, others),
                              {graph::WithLast(y.shape(), others), x.scope()})},
                -1);
}

absl::StatusOr<Value> ImageModel(const v1::Pretrained& options, Value x,
                                 LayerContext& layer) {
  const v1::ResNet& model = *layer.place().image_model;
  ABSL_ASSIGN_OR_RETURN(const Tuning tuning,
                        TuningOf(options, model.blocks_size(), layer));
  WeightUpdater updater;
  if (options.update_statistics())
    updater = std::bind_front(&LayerContext::Update, &layer);
  Value y = AddResNet(model, x, tuning, updater);
  if (options.pooling() != v1::Pretrained::POOLING_NONE) {
    const Extent all = {static_cast<int>(y.size(0)),
                        static_cast<int>(y.size(1))};
    const Pooling::Kind kind = options.pooling() == v1::Pretrained::POOLING_MAX
                                   ? Pooling::kMax
                                   : Pooling::kAverage;
    y = Reshape(Pool(y, kind, {.input = all, .window = all}), {y.size(2)});
  }
  return options.normalize() ? Normalized(y) : y;
}

absl::StatusOr<Value> PretrainedLayer(const v1::Pretrained& options, Value x,
                                      LayerContext& layer) {
  if (layer.place().text_model) return TextModel(options, x, layer);
  if (layer.place().image_model) return ImageModel(options, x, layer);
  return BadInput(
      "its input was not encoded for a pretrained model; use the layers that "
      "it was encoded for");
}

const LayerKind kPretrainedLayer(v1::Layer::kPretrained, PretrainedLayer);

}  // namespace
}  // namespace lockstep
