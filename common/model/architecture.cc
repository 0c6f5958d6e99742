#include "common/model/architecture.h"

#include <map>
#include <optional>
#include <utility>

#include "absl/status/status_macros.h"
#include "common/base/messages.h"
#include "common/data/features/row_layout.h"
#include "common/data/tokenizers/vocabulary.h"
#include "common/job/job_rules.h"

namespace lockstep {
namespace {

absl::Status CheckOutputs(const v1::JobSpec& job, const Network& network,
                          const v1::Activation& last) {
  const v1::Loss& loss = job.loss();
  const int64_t outputs = network.output_width();
  const int layer = LastSizedLayer(job);
  if (network.weight_count() == 0) {
    return BadInput(
        "model: has no weights to train; add a layer such as dense: {units: "
        "1}");
  }
  const int64_t targets = TargetCount(job.data());
  if (network.output_shape().back() != outputs &&
      (loss.has_cross_entropy() || outputs != targets)) {
    return BadInput(
        "model[%d]: the model ends in the shape %s, but a row has %s; put a "
        "flatten or global pooling layer before the last dense layer",
        layer, ShapeText(network.output_shape()),
        targets == 1 ? "one label" : Counted(targets, "label"));
  }
  if (loss.has_cross_entropy() && outputs == 1) {
    return BadInput(
        "model[%d]: has 1 output, but cross_entropy needs one for each class; "
        "raise its units, or use binary_cross_entropy for two classes",
        layer);
  }
  if (!loss.has_cross_entropy() && outputs != targets) {
    return BadInput(
        "model[%d]: has %s, but the loss %s needs %d; end in dense: {units: "
        "%d}, or use cross_entropy for classes",
        layer, Counted(outputs, "output"), CaseName(loss), targets, targets);
  }
  if (last.has_softmax() && loss.has_binary_cross_entropy() && outputs > 1) {
    return BadInput(
        "model[%d]: a softmax makes the labels exclude each other; use sigmoid",
        layer);
  }
  if (last.has_softmax() && outputs == 1) {
    return BadInput(
        "model[%d]: a softmax over 1 output is always 1; use sigmoid", layer);
  }
  const v1::CrossEntropy& entropy = loss.has_cross_entropy()
                                        ? loss.cross_entropy()
                                        : loss.binary_cross_entropy();
  if (entropy.has_from_logits() &&
      entropy.from_logits() == (last.has_softmax() || last.has_sigmoid())) {
    return BadInput(
        "loss.%s.from_logits: disagrees with the model, which ends in %s; "
        "remove this key",
        CaseName(loss), entropy.from_logits() ? "probabilities" : "logits");
  }
  return absl::OkStatus();
}

void SetOutputRange(const v1::Activation& last, Architecture& architecture) {
  architecture.ends_linear = false;
  switch (last.kind_case()) {
    case v1::Activation::kLinear:
    case v1::Activation::KIND_NOT_SET:
      architecture.ends_linear = true;
      break;
    case v1::Activation::kRelu:
      architecture.least_output = 0;
      break;
    case v1::Activation::kSigmoid:
      architecture.least_output = 0;
      architecture.greatest_output = 1;
      break;
    case v1::Activation::kTanh:
      architecture.least_output = -1;
      architecture.greatest_output = 1;
      break;
    case v1::Activation::kLeakyRelu:
    case v1::Activation::kSoftmax:
    case v1::Activation::kGelu:
    case v1::Activation::kSilu:
    case v1::Activation::kElu:
      break;  // These count as unbounded.
  }
}

}  // namespace

absl::StatusOr<Architecture> BuildArchitecture(const v1::JobSpec& job,
                                               const Shape& row,
                                               Tokens tokens) {
  const int64_t width = ElementCount(row);
  if (width > kMaxElements) {
    return BadInput(
        "data: a row has more values than the limit of %s; list its widest "
        "columns under data.ignore",
        Grouped(kMaxElements));
  }
  const Shape input =
      job.data().shape().empty()
          ? row
          : Shape(job.data().shape().begin(), job.data().shape().end());
  if (ElementCount(input) != width) {
    return BadInput(
        "data.shape: %s does not multiply to the %d values that a row has; "
        "correct it, or choose the columns with data.features or data.ignore",
        ShapeText(input), width);
  }
  int last = job.model_size() - 1;
  while (last > 0 && !ActivationOf(job.model(last))) --last;
  const v1::Activation last_activation =
      ActivationOf(job.model(last)).value_or(v1::Activation());
  const bool left_to_loss =
      IsClassifier(job) &&
      (last_activation.has_softmax() || last_activation.has_sigmoid());

  Architecture result = {.network = Network(input), .input = input};
  SetOutputRange(last_activation, result);
  Network& network = result.network;
  std::map<std::string, int> uses;
  for (int i = 0; i < job.model_size(); ++i) {
    const std::string kind = CaseName(job.model(i));
    const int earlier = uses[kind]++;
    const std::string name =
        earlier == 0 ? kind : absl::StrCat(kind, "_", earlier);
    const int64_t weights_before = network.weight_count();
    const auto activation =
        i == last && left_to_loss ? std::nullopt : ActivationOf(job.model(i));
    const absl::Status added =
        AddLayer(job.model(i), i, name, activation.value_or(v1::Activation()),
                 tokens, network);
    if (!added.ok())
      return BadInput("model[%d].%s: %s", i, kind, added.message());
    result.layers.push_back({name, network.output_shape(),
                             network.weight_count() - weights_before,
                             activation.value_or(v1::Activation())});
  }
  ABSL_RETURN_IF_ERROR(CheckOutputs(job, network, last_activation));
  return result;
}

absl::StatusOr<Architecture> BuildArchitecture(const v1::JobSpec& job,
                                               const v1::Encoding& encoding) {
  const v1::TextEncoding& text = encoding.text();
  return BuildArchitecture(
      job, InputShape(encoding),
      {text.length(), kReservedIds + text.vocabulary_size()});
}

int LastSizedLayer(const v1::JobSpec& job) {
  int index = job.model_size() - 1;
  while (index > 0 && !job.model(index).has_dense() &&
         !job.model(index).has_conv2d() && !job.model(index).has_conv1d() &&
         !job.model(index).has_lstm() && !job.model(index).has_gru() &&
         !job.model(index).has_bidirectional())
    --index;
  return index;
}

}  // namespace lockstep
