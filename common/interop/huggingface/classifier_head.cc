#include "common/interop/huggingface/classifier_head.h"

#include <algorithm>
#include <string_view>

#include "absl/status/status_macros.h"
#include "common/base/messages.h"
#include "common/job/pretrained_layers.h"
#include "common/job/wiring.h"
#include "common/model/model_outputs.h"

namespace lockstep {
namespace {

absl::Status NoSuchHeadError(std::string_view difference,
                             std::string_view fix) {
  return BadInput(
      "transformers has no model like this one: %s; %s, or export it as ONNX",
      difference, fix);
}

bool Squashes(const v1::Activation& activation) {
  return activation.has_softmax() || activation.has_sigmoid();
}

// The layers that predict, from the first to the last. Dropout is left out, and
// so is a last layer that only turns logits into probabilities.
std::vector<const WiredLayer*> PredictingLayers(const Wiring& wiring) {
  std::vector<const WiredLayer*> layers;
  for (const WiredLayer& layer : wiring.layers) {
    if (layer.spec && !layer.spec->has_dropout()) layers.push_back(&layer);
  }
  const v1::Layer& last = *layers.back()->spec;
  if (last.has_softmax() || last.has_sigmoid() || Squashes(last.activation()))
    layers.pop_back();
  return layers;
}

// Sets the task and the labels.
absl::Status ReadTask(const ModelOutput& output, ClassifierHead& head) {
  const v1::Label& label = output.label();
  if (output.form == ModelOutput::kNumbers && label.has_number() &&
      !output.HasArrays()) {
    head.task = ClassifierHead::kNumbers;
    head.labels = output.Columns();
    if (head.text) return absl::OkStatus();
  } else if (output.target.labels.size() == 1 && label.has_classes() &&
             !output.HasArrays()) {
    head.task = label.has_tags_of() ? ClassifierHead::kTags
                : label.multiple()  ? ClassifierHead::kSeveralLabels
                                    : ClassifierHead::kOneLabel;
    head.labels = output.Classes();
    return absl::OkStatus();
  }
  return NoSuchHeadError("its label is not one column of classes",
                         "train it on such a column");
}

// Takes the kernel and the bias of `dense`, with a column for each label.
void ReadLastLayer(const Model& model, const ModelOutput& output,
                   const WiredLayer& dense, ClassifierHead& head) {
  const auto kernel = WeightValues(model, dense.name + "/kernel");
  const auto bias = WeightValues(model, dense.name + "/bias");
  const int64_t units = dense.spec->dense().units();
  const int64_t inputs = std::ssize(kernel) / units;
  const int64_t labels = std::ssize(head.labels);
  head.kernel.resize(inputs * labels);
  head.bias.resize(labels);
  // A lone logit is that of the second class, against 0 for the first.
  const int64_t first = std::max<int64_t>(labels - units, 0);
  for (int64_t label = first; label < labels; ++label) {
    const v1::Scaling& scaling = head.task == ClassifierHead::kNumbers
                                     ? output.target.labels[label]->number()
                                     : v1::Scaling::default_instance();
    for (int64_t i = 0; i < inputs; ++i) {
      head.kernel[i * labels + label] =
          kernel[i * units + label - first] * scaling.scale();
    }
    const double own = bias.empty() ? 0 : bias[label - first];
    head.bias[label] = static_cast<float>(own * scaling.scale() +
                                          scaling.offset() + scaling.origin());
  }
}

// Checks what lies between a text model and the last layer: nothing, or the
// dense layer `between`.
absl::Status ReadPooler(const v1::Pretrained& options,
                        const WiredLayer* between, ClassifierHead& head) {
  const v1::Encoder& model = head.text->pretrained();
  const bool by_token = head.task == ClassifierHead::kTags;
  if (by_token || options.pooling() == v1::Pretrained::POOLING_POOLER) {
    if (!by_token) head.pooler = head.network + "/pooler";
    return between ? NoSuchHeadError("it has a hidden layer of its own",
                                     "leave out " + between->key)
                   : absl::OkStatus();
  }
  // The job may have spelt the pooler out.
  if (between && options.pooling() == v1::Pretrained::POOLING_CLS) {
    const v1::Dense& dense = between->spec->dense();
    const bool distilled = model.family() == v1::Encoder::FAMILY_DISTILBERT;
    const v1::Activation& activation = dense.activation();
    if (dense.units() == model.width() && dense.use_bias() &&
        (distilled
             ? activation.has_relu() && activation.relu().ByteSizeLong() == 0
             : activation.has_tanh()) &&
        (options.has_normalize() || !model.normalize())) {
      head.pooler = between->name;
      return absl::OkStatus();
    }
  }
  return NoSuchHeadError(
      "its classifiers read the first token through a pooler",
      "train with `pooling: pooler` in the pretrained layer, and one dense "
      "layer after it");
}

}  // namespace

absl::Span<const float> WeightValues(const Model& model,
                                     const std::string& name) {
  const Value weight = model.graph.FindWeight(name);
  if (!weight) return {};
  const Parameter& parameter = model.graph.ParameterOf(weight);
  return model.weights.span().subspan(parameter.offset,
                                      ElementCount(parameter.shape));
}

absl::StatusOr<ClassifierHead> ClassifierHeadOf(const Model& model) {
  const v1::JobSpec& job = model.info.job();
  const v1::Encoding& encoding = model.info.encoding();
  if (!HasPretrainedLayers(job))
    return NoSuchHeadError("it has no `pretrained` layer", "train it with one");
  ClassifierHead head;
  if (encoding.text().has_pretrained()) head.text = &encoding.text();
  if (!head.text && encoding.features_size() == 1 &&
      encoding.features(0).image().has_pretrained())
    head.image = &encoding.features(0).image();
  const std::vector<ModelOutput> outputs = ModelOutputs(job, encoding);
  ABSL_ASSIGN_OR_RETURN(const Wiring wiring, Wiring::Of(job));
  if (wiring.input_count > 1 || outputs.size() > 1 ||
      (head.text ? !encoding.features().empty() : !head.image)) {
    return NoSuchHeadError(
        "it has several inputs or outputs",
        "train it on a text or an image alone, for one label");
  }
  ABSL_RETURN_IF_ERROR(ReadTask(outputs[0], head));

  const std::vector<const WiredLayer*> layers = PredictingLayers(wiring);
  const auto is_dense = [](const WiredLayer* layer) {
    return layer->spec->has_dense();
  };
  const v1::Activation& last = layers.back()->spec->dense().activation();
  if (layers.size() < 2 || layers.size() > (head.text ? 3 : 2) ||
      !std::all_of(layers.begin() + 1, layers.end(), is_dense) ||
      (last.kind_case() > v1::Activation::kLinear && !Squashes(last)) ||
      (head.task == ClassifierHead::kNumbers &&
       (Squashes(last) || layers.back() != &wiring.layers.back()))) {
    return NoSuchHeadError("it does not end in one plain dense layer",
                           "put just that after the pretrained layer");
  }
  const v1::Pretrained& options = layers[0]->spec->pretrained();
  if (options.normalize())
    return NoSuchHeadError("it normalizes", "train with `normalize: false`");
  head.network = layers[0]->name;
  if (head.text) {
    ABSL_RETURN_IF_ERROR(
        ReadPooler(options, layers.size() == 3 ? layers[1] : nullptr, head));
  } else if (options.has_pooling() &&
             options.pooling() != v1::Pretrained::POOLING_MEAN) {
    return NoSuchHeadError("its classifiers take the mean over an image",
                           "train with `pooling: mean`");
  }
  ReadLastLayer(model, outputs[0], *layers.back(), head);
  return head;
}

}  // namespace lockstep
