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

absl::Status CheckLastActivation(const v1::JobSpec& job, int64_t outputs,
                                 const v1::Activation& last) {
  const v1::Loss& loss = job.loss();
  const int layer = LastSizedLayer(job);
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

// A job's layers, one after the other.
struct Stack {
  ModelGraph model;
  // The last layer that does more than move values, and how that one ends.
  int last = 0;
  std::optional<v1::Activation> activation;
};

// The layer `left_to_loss` goes without its activation.
absl::StatusOr<Stack> StackLayers(const v1::JobSpec& job, const Shape& input,
                                  Tokens tokens, int left_to_loss) {
  Stack stack = {ModelGraph(input)};
  ModelGraph& model = stack.model;
  std::map<std::string, int> uses;
  for (int i = 0; i < job.model_size(); ++i) {
    const std::string kind = CaseName(job.model(i));
    const int earlier = uses[kind]++;
    const std::string name =
        earlier == 0 ? kind : absl::StrCat(kind, "_", earlier);
    const int64_t weights_before = model.weight_count();
    LayerContext layer(job.model(i), {name, i, tokens, i == left_to_loss},
                       model);
    const absl::StatusOr<Value> output =
        LayerKind::Add(job.model(i), model.output(), layer);
    absl::Status failure = model.graph().status();
    failure.Update(output.status());
    if (!failure.ok())
      return BadInput("model[%d].%s: %s", i, kind, failure.message());
    const int64_t weights = model.weight_count() - weights_before;
    model.AddLayer({name, *output, weights});
    model.set_output(*output);
    if (layer.keeps_activation()) continue;
    stack.last = i;
    stack.activation = layer.activation();
    if (!stack.activation && weights > 0) stack.activation.emplace();
  }
  return stack;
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
  ABSL_ASSIGN_OR_RETURN(Stack stack,
                        StackLayers(job, input, tokens, /*left_to_loss=*/-1));
  const v1::Activation last = stack.activation.value_or(v1::Activation());
  if (IsClassifier(job) && (last.has_softmax() || last.has_sigmoid())) {
    ABSL_ASSIGN_OR_RETURN(stack, StackLayers(job, input, tokens, stack.last));
  }
  ABSL_RETURN_IF_ERROR(CheckOutputs(job, stack.model));
  ABSL_RETURN_IF_ERROR(
      CheckLastActivation(job, stack.model.output().count(), last));

  Architecture result = {.model = std::move(stack.model), .ends_linear = false};
  if (stack.activation) SetOutputRange(last, result);
  return result;
}

absl::StatusOr<Architecture> BuildArchitecture(const v1::JobSpec& job,
                                               const v1::Encoding& encoding) {
  const v1::TextEncoding& text = encoding.text();
  return BuildArchitecture(
      job, InputShape(encoding),
      {text.length(), kReservedIds + text.vocabulary_size()});
}

absl::Status CheckOutputs(const v1::JobSpec& job, const ModelGraph& model) {
  const v1::Loss& loss = job.loss();
  const int64_t outputs = model.output().count();
  const int layer = LastSizedLayer(job);
  if (model.weight_count() == 0) {
    return BadInput(
        "model: has no weights to train; add a layer such as dense: {units: "
        "1}");
  }
  const int64_t targets = TargetCount(job.data());
  if (model.output().size(-1) != outputs &&
      (loss.has_cross_entropy() || outputs != targets)) {
    return BadInput(
        "model[%d]: the model ends in the shape %s, but a row has %s; put a "
        "flatten or global pooling layer before the last dense layer",
        layer, ShapeText(model.output().shape()),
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
  return absl::OkStatus();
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
