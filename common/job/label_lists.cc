#include "common/job/label_lists.h"

#include <algorithm>

#include "common/base/messages.h"
#include "common/data/spec/input_specs.h"
#include "common/job/wiring.h"

namespace lockstep {
namespace {

// Whether its result has the shape of its first input, or a larger one.
bool KeepsShape(const v1::Layer& layer) {
  constexpr v1::Layer::KindCase kKinds[] = {v1::Layer::kActivation,
                                            v1::Layer::kRelu,
                                            v1::Layer::kLeakyRelu,
                                            v1::Layer::kTanh,
                                            v1::Layer::kSigmoid,
                                            v1::Layer::kSoftmax,
                                            v1::Layer::kGelu,
                                            v1::Layer::kSilu,
                                            v1::Layer::kElu,
                                            v1::Layer::kSelu,
                                            v1::Layer::kSoftplus,
                                            v1::Layer::kDropout,
                                            v1::Layer::kSpatialDropout1D,
                                            v1::Layer::kSpatialDropout2D,
                                            v1::Layer::kIdentity,
                                            v1::Layer::kMasking,
                                            v1::Layer::kRescaling,
                                            v1::Layer::kResidual,
                                            v1::Layer::kAdd,
                                            v1::Layer::kSubtract,
                                            v1::Layer::kMultiply,
                                            v1::Layer::kAverage,
                                            v1::Layer::kMaximum,
                                            v1::Layer::kMinimum,
                                            v1::Layer::kMath,
                                            v1::Layer::kLayerNormalization,
                                            v1::Layer::kBatchNormalization,
                                            v1::Layer::kGroupNormalization,
                                            v1::Layer::kRmsNormalization,
                                            v1::Layer::kUnitNormalization,
                                            v1::Layer::kNormalization,
                                            v1::Layer::kPositionEmbedding,
                                            v1::Layer::kTransformerEncoder};
  return std::ranges::count(kKinds, layer.kind_case()) > 0;
}

// Whether the value at `place` surely has more than one number for a row.
bool HasSeveralLogits(const Wiring& wiring, int place) {
  for (; place >= wiring.input_count; place = wiring.layers[place].inputs[0]) {
    const v1::Layer& layer = *wiring.layers[place].spec;
    if (layer.has_dense()) return layer.dense().units() > 1;
    if (layer.has_conv1d()) return layer.conv1d().filters() > 1;
    if (layer.has_conv2d()) return layer.conv2d().filters() > 1;
    const bool keeps_channels =
        KeepsShape(layer) || layer.has_flatten() || layer.has_concatenate() ||
        layer.has_global_average_pooling1d() ||
        layer.has_global_average_pooling2d() ||
        layer.has_global_max_pooling1d() || layer.has_global_max_pooling2d();
    if (!keeps_channels || wiring.layers[place].inputs.empty()) break;
  }
  return false;
}

// Whether it gives a vector for each step or token of its first input.
bool KeepsSteps(const v1::Layer& layer) {
  const v1::Bidirectional& both = layer.bidirectional();
  return KeepsShape(layer) || layer.has_dense() || layer.has_embedding() ||
         layer.has_conv1d() || layer.has_separable_conv1d() ||
         layer.has_depthwise_conv1d() || layer.has_multi_head_attention() ||
         layer.has_concatenate() || layer.lstm().return_sequences() ||
         layer.gru().return_sequences() || both.lstm().return_sequences() ||
         both.gru().return_sequences() ||
         layer.pretrained().pooling() == v1::Pretrained::POOLING_NONE;
}

// The input whose words the output tags, or -1.
int TaggedInput(const v1::JobSpec& job, const Wiring& wiring, int place,
                bool insists) {
  const std::vector<v1::InputSpec> inputs = InputsOf(job.data());
  const auto has_words = [&](int input) {
    const v1::TextOptions& text = inputs[input].text();
    return text.columns_size() == 1 && text.pair().empty() &&
           !text.has_encoder();
  };
  int source = place;
  while (source >= wiring.input_count) {
    const WiredLayer& layer = wiring.layers[source];
    if (!KeepsSteps(*layer.spec) || layer.inputs.empty()) break;
    source = layer.inputs[0];
  }
  if (source < wiring.input_count) return has_words(source) ? source : -1;
  std::vector<int> texts = wiring.InputsBehind(place);
  std::erase_if(texts, [&](int input) { return !has_words(input); });
  return insists && texts.size() == 1 ? texts[0] : -1;
}

bool HasEntityMetric(const v1::Output& output) {
  return std::ranges::any_of(output.metrics(), &v1::Metric::has_entity_f1);
}

}  // namespace

std::vector<LabelLists> LabelListsOf(const v1::JobSpec& job) {
  const std::vector<JobOutput> outputs = OutputsOf(job);
  const absl::StatusOr<Wiring> wiring = Wiring::Of(job);
  std::vector<LabelLists> all(outputs.size());
  for (size_t i = 0; wiring.ok() && i < outputs.size(); ++i) {
    const v1::Output& spec = outputs[i].spec;
    if (!HasClassLabels(spec.loss()) || spec.label_size() != 1 ||
        job.data().window().horizon() > 1)
      continue;
    all[i].separator = spec.label_separator();
    if (PicksOneClass(spec.loss())) {
      all[i].tags_of =
          TaggedInput(job, *wiring, wiring->outputs[i], HasEntityMetric(spec));
    } else {
      all[i].multiple = spec.has_label_separator() || spec.classes_size() > 2 ||
                        HasSeveralLogits(*wiring, wiring->outputs[i]);
    }
  }
  return all;
}

bool InsistsOnLists(const v1::Output& output) {
  return output.has_label_separator() || HasEntityMetric(output);
}

absl::Status CheckLabelLists(const JobOutput& output, const LabelLists& lists) {
  const v1::Output& spec = output.spec;
  const std::string key = output.Key("label_separator");
  if (spec.has_label_separator() && spec.label_separator().empty())
    return BadInput("%s: is empty; give a sign such as \"|\"", key);
  if (spec.has_label_separator() && !lists.has_any()) {
    return BadInput(
        "%s: is for one column with several labels in a cell, under "
        "binary_cross_entropy without soft_labels and with no longer horizon "
        "than 1; use that loss, or remove this key",
        key);
  }
  if (HasEntityMetric(spec) && !lists.has_tags()) {
    return BadInput(
        "%s: entity_f1 needs a tag for each word; give `text` one column of "
        "words, `label` one of their tags, and use cross_entropy without "
        "class_indices",
        output.Key("metrics"));
  }
  if (lists.has_tags() &&
      std::ranges::any_of(spec.metrics(), &v1::Metric::has_auc)) {
    return BadInput(
        "%s: auc needs one score for each row, but the model gives one for "
        "each token; use entity_f1 for tags, or put a global pooling layer "
        "before the last dense layer",
        output.Key("metrics"));
  }
  return absl::OkStatus();
}

}  // namespace lockstep
