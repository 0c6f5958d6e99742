#include "common/job/pretrained_layers.h"

#include <algorithm>

#include "absl/status/status_macros.h"
#include "common/base/messages.h"
#include "common/job/layer_names.h"

namespace lockstep {
namespace {

using LayerList = google::protobuf::RepeatedPtrField<v1::Layer>;

void CollectPretrained(LayerList& layers, std::vector<v1::Pretrained*>& found) {
  for (v1::Layer& layer : layers) {
    if (layer.has_pretrained()) found.push_back(layer.mutable_pretrained());
    if (layer.has_residual())
      CollectPretrained(*layer.mutable_residual()->mutable_layers(), found);
    if (layer.has_repeat())
      CollectPretrained(*layer.mutable_repeat()->mutable_layers(), found);
  }
}

bool HoldsPretrained(const LayerList& layers) {
  return std::ranges::any_of(layers, [](const v1::Layer& layer) {
    return layer.has_pretrained() || HoldsPretrained(InnerLayers(layer));
  });
}

absl::Status CheckSameModel(const WiredLayer& layer, const WiredLayer& other,
                            std::string_view shared) {
  const v1::Pretrained& own = layer.spec->pretrained();
  const v1::Pretrained& theirs = other.spec->pretrained();
  if (own.model() == theirs.model() && own.revision() == theirs.revision())
    return absl::OkStatus();
  return BadInput(
      "%s.pretrained: names another model or revision than %s, with which it "
      "shares its %s; make them alike, or give each its own",
      layer.key, other.key, shared);
}

absl::Status CheckTextOfPretrained(const WiredLayer& layer,
                                   const InputConfig& input) {
  const v1::TextOptions& text = input.spec.text();
  if (text.has_encoder()) {
    return BadInput(
        "%s.pretrained: %s.text.encoder already gives each text a vector; "
        "remove that key to fine-tune the model, or this layer to keep it "
        "frozen",
        layer.key, input.key);
  }
  if (text.has_vocabulary() || text.has_min_rows()) {
    return BadInput(
        "%s.text.%s: a pretrained model brings its own vocabulary; remove this "
        "key",
        input.key, text.has_vocabulary() ? "vocabulary" : "min_rows");
  }
  if (text.has_revision() || text.has_pooling()) {
    return BadInput("%s.text.%s: is for an encoder; move it to %s.pretrained",
                    input.key, text.has_revision() ? "revision" : "pooling",
                    layer.key);
  }
  if (layer.spec->pretrained().has_update_statistics()) {
    return BadInput(
        "%s.pretrained.update_statistics: is for a ResNet's batch "
        "normalization; remove this key",
        layer.key);
  }
  return absl::OkStatus();
}

absl::Status CheckImageOfPretrained(const WiredLayer& layer,
                                    const InputConfig& input) {
  if (input.spec.image().channels() != 3) {
    return BadInput(
        "%s.image.channels: a pretrained model reads three colours, even of a "
        "grey image; remove this key",
        input.key);
  }
  const v1::Pretrained& options = layer.spec->pretrained();
  if (options.has_dropout()) {
    return BadInput(
        "%s.pretrained.dropout: a ResNet has none; put a dropout layer after "
        "it",
        layer.key);
  }
  if (options.pooling() == v1::Pretrained::POOLING_CLS ||
      options.pooling() == v1::Pretrained::POOLING_POOLER) {
    return BadInput(
        "%s.pretrained.pooling: an image has no first token; use mean, max or "
        "none",
        layer.key);
  }
  return absl::OkStatus();
}

absl::Status CheckPretrainedLayer(const WiredLayer& layer,
                                  const DataConfig& config,
                                  const Wiring& wiring) {
  const int from = layer.inputs[0];
  if (layer.spec->pretrained().model().empty()) {
    return BadInput(
        "%s.pretrained.model: is empty; name a model of the Hub, or a folder",
        layer.key);
  }
  if (from >= wiring.input_count || !(config.inputs[from].spec.has_text() ||
                                      config.inputs[from].spec.has_image())) {
    return BadInput(
        "%s.pretrained: must read an input with `text` or `image` directly; "
        "make it the first layer, and set data.text or data.image",
        layer.key);
  }
  const InputConfig& input = config.inputs[from];
  if (!input.spec.shape().empty()) {
    return BadInput("%s.shape: the pretrained model sets that; remove this key",
                    input.key);
  }
  ABSL_RETURN_IF_ERROR(
      CheckSameModel(layer, *PretrainedReading(wiring, from)[0], "input"));
  ABSL_RETURN_IF_ERROR(
      CheckSameModel(layer, wiring.layers[layer.weights_of], "weights"));
  return input.spec.has_text() ? CheckTextOfPretrained(layer, input)
                               : CheckImageOfPretrained(layer, input);
}

}  // namespace

std::vector<v1::Pretrained*> MutablePretrainedOf(v1::JobSpec& job) {
  std::vector<v1::Pretrained*> found;
  CollectPretrained(*job.mutable_model(), found);
  return found;
}

bool HasPretrainedLayers(const v1::JobSpec& job) {
  return HoldsPretrained(job.model());
}

std::vector<const WiredLayer*> PretrainedReading(const Wiring& wiring,
                                                 int input) {
  std::vector<const WiredLayer*> readers;
  for (const WiredLayer& layer : wiring.layers) {
    if (layer.spec != nullptr && layer.spec->has_pretrained() &&
        layer.inputs[0] == input)
      readers.push_back(&layer);
  }
  return readers;
}

absl::Status CheckPretrainedLayers(const DataConfig& config,
                                   const Wiring& wiring) {
  for (const WiredLayer& layer : wiring.layers) {
    if (layer.spec == nullptr) continue;
    if (layer.spec->has_pretrained()) {
      ABSL_RETURN_IF_ERROR(CheckPretrainedLayer(layer, config, wiring));
      continue;
    }
    for (const int from : layer.inputs) {
      if (from >= wiring.input_count || !config.inputs[from].pretrained ||
          !config.inputs[from].spec.has_text())
        continue;
      return BadInput(
          "%s: reads %s, which holds the tokens of a pretrained model; read "
          "that layer's output, or give the text a second input",
          layer.key, Quoted(wiring.layers[from].name));
    }
  }
  for (const InputConfig& input : config.inputs) {
    if (input.pretrained || input.spec.text().pair().empty()) continue;
    return BadInput(
        "%s.text.pair: is for a text that a pretrained layer reads; add one, "
        "or list these under `columns`",
        input.key);
  }
  return absl::OkStatus();
}

}  // namespace lockstep
