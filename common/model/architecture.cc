#include "common/model/architecture.h"

#include <algorithm>
#include <utility>

#include "absl/status/status_macros.h"
#include "common/base/messages.h"
#include "common/data/features/row_layout.h"
#include "common/data/spec/input_specs.h"
#include "common/job/job_rules.h"
#include "common/job/outputs.h"
#include "common/model/model_outputs.h"
#include "common/model/network_builder.h"
#include "common/model/objective.h"

namespace lockstep {
namespace {

OutputEnd EndOf(const Wiring& wiring, const Signal& signal) {
  OutputEnd end = {.linear = signal.is_linear()};
  if (signal.last_weights >= 0)
    end.key = wiring.layers[signal.last_weights].key;
  if (!signal.activation) return end;
  const v1::Activation& last = *signal.activation;
  switch (last.kind_case()) {
    case v1::Activation::kRelu:
      if (last.relu().negative_slope() == 0) end.least = 0;
      if (last.relu().has_max_value())
        end.greatest = static_cast<float>(last.relu().max_value());
      break;
    case v1::Activation::kSoftplus:
    case v1::Activation::kExponential:
      end.least = 0;
      break;
    case v1::Activation::kRelu6:
      end.least = 0;
      end.greatest = 6;
      break;
    case v1::Activation::kSigmoid:
    case v1::Activation::kHardSigmoid:
      end.least = 0;
      end.greatest = 1;
      break;
    case v1::Activation::kTanh:
    case v1::Activation::kSoftsign:
      end.least = -1;
      end.greatest = 1;
      break;
    case v1::Activation::KIND_NOT_SET:
    case v1::Activation::kLinear:
    case v1::Activation::kLeakyRelu:
    case v1::Activation::kSoftmax:
    case v1::Activation::kGelu:
    case v1::Activation::kSilu:
    case v1::Activation::kHardSilu:
    case v1::Activation::kMish:
    case v1::Activation::kElu:
    case v1::Activation::kSelu:
      break;  // These count as unbounded.
  }
  return end;
}

// Keras's way, for probabilities whose logits the graph does not have.
Value LogitsOfProbabilities(const v1::Loss& loss, Value p) {
  constexpr double kEpsilon = 1e-7;
  p = Min(Max(p, kEpsilon), 1 - kEpsilon);
  return PicksOneClass(loss) ? Log(p) : Log(p / (1 - p));
}

// What the loss of `output` is to take from the layer at `place`.
absl::StatusOr<Value> ValueForLoss(const JobOutput& output,
                                   const OutputEnd& end, int place,
                                   NetworkBuilder& builder) {
  const Signal& signal = builder.signal(place);
  const v1::Loss& loss = output.spec.loss();
  const v1::Activation last = signal.activation.value_or(v1::Activation());
  const int64_t width = signal.value.size(-1);
  if (last.has_softmax() && IsClassifier(loss) && !PicksOneClass(loss) &&
      width > 1) {
    return BadInput(
        "%s: a softmax makes the labels exclude each other; use sigmoid",
        end.key);
  }
  if (last.has_softmax() && signal.value.count() == 1) {
    return BadInput("%s: a softmax over 1 output is always 1; use sigmoid",
                    end.key);
  }
  if (loss.has_cosine_similarity() && width == 1) {
    return BadInput(
        "%s: has 1 output, whose cosine with the label is always 1 or -1; give "
        "it a unit for each value of a vector, or use the loss mse",
        end.key);
  }
  if (loss.has_poisson() && end.linear) {
    return BadInput(
        "%s: the loss poisson needs values above 0; give this layer "
        "activation: exponential or softplus",
        end.key);
  }
  if (!IsClassifier(loss)) return signal.value;

  const v1::CrossEntropy entropy = EntropyOptions(loss);
  const bool squashed = last.has_softmax() || last.has_sigmoid();
  const bool said_to_be = entropy.has_from_logits() && !entropy.from_logits();
  if (squashed ? entropy.from_logits() : said_to_be && end.linear) {
    return BadInput(
        "%s.%s.from_logits: disagrees with the model, which ends in %s; "
        "remove this key",
        output.Key("loss"), CaseName(loss),
        squashed ? "probabilities" : "logits");
  }
  if (signal.from_probabilities && !squashed && !end.linear &&
      !entropy.has_from_logits()) {
    return BadInput(
        "%s.%s: the model ends in arithmetic on a sigmoid or a softmax, so say "
        "what that gives: from_logits: false for probabilities, or true for "
        "logits",
        output.Key("loss"), CaseName(loss));
  }
  if (!squashed && !said_to_be && !last.has_hard_sigmoid()) return signal.value;
  const Value logits = squashed ? builder.WithoutActivation(place) : Value();
  return logits ? logits : LogitsOfProbabilities(loss, signal.value);
}

// `targets` is how many label values a row has for this output.
absl::Status CheckOutput(const JobOutput& output, const std::string& key,
                         int64_t targets, Value y) {
  const v1::Loss& loss = output.spec.loss();
  const bool one_class = PicksOneClass(loss) && HasClassLabels(loss);
  const int64_t outputs = y.count();
  const std::string which = output.spec.name().empty()
                                ? "the model"
                                : "the output " + Quoted(output.spec.name());
  if (HasClassIndices(loss)) {
    if (targets == 1) {
      return BadInput(
          "%s.%s.class_indices: is for an array of labels, but a row has one; "
          "remove this key",
          output.Key("loss"), CaseName(loss));
    }
    if (outputs / y.size(-1) != targets) {
      return BadInput(
          "%s: %s ends in the shape %s, but a row has %d class_indices; give "
          "each a step or a pixel, with the classes on the last axis",
          key, which, ShapeText(y.shape()), targets);
    }
  } else if (y.size(-1) != outputs && (one_class || outputs != targets)) {
    return BadInput(
        "%s: %s ends in the shape %s, but a row has %s; put a flatten or "
        "global pooling layer before the last dense layer%s",
        key, which, ShapeText(y.shape()),
        targets == 1 ? "one label" : Counted(targets, "label"),
        one_class ? ", or set the loss's class_indices: true if each step has "
                    "a class"
                  : "");
  }
  if (PicksOneClass(loss) && y.size(-1) == 1) {
    return BadInput(
        "%s: has 1 output, but %s needs one for each class; raise its units, "
        "or use binary_cross_entropy for two classes",
        key, CaseName(loss));
  }
  if (HasClassIndices(loss) || (one_class ? targets == 1 : outputs == targets))
    return absl::OkStatus();
  return BadInput(
      "%s: has %s, but the loss %s needs %d; end in dense: {units: %d}%s", key,
      Counted(outputs, "output"), CaseName(loss), targets, targets,
      targets == 1 ? ", or use cross_entropy for classes. If a row can have "
                     "several labels, set label_separator"
                   : "");
}

// For a label with lists. It has no classes until the first pass orders them.
absl::Status CheckListOutput(const std::string& key, const v1::Label& label,
                             Value y) {
  const int64_t steps = label.multiple() ? 1 : label.shape(0);
  if (y.rank() == 0 || y.count() != steps * y.size(-1)) {
    return label.multiple()
               ? BadInput(
                     "%s: the model ends in the shape %s, but needs one output "
                     "for each class; put a flatten or global pooling layer "
                     "before the last dense layer",
                     key, ShapeText(y.shape()))
               : BadInput(
                     "%s: the model ends in the shape %s, but tags need a "
                     "vector for each of the text's %d tokens; use pooling: "
                     "none, return_sequences: true or padding: same",
                     key, ShapeText(y.shape()), steps);
  }
  const int classes = label.classes().values_size();
  if (classes == 0 || classes == y.size(-1)) return absl::OkStatus();
  return BadInput(
      "%s: has %s, but the column %s has %d classes; give this layer %d units",
      key, Counted(y.size(-1), "output"), Quoted(label.column()), classes,
      classes);
}

// The layer that computes the loss has said what it takes, and how the output
// is read. `labels` is how many values the data gives it.
absl::Status CheckOwnLossFits(const JobOutput& output, const Loss& loss,
                              int64_t labels, Value y) {
  if (labels != loss.own_labels) {
    return BadInput(
        "%s: gives a row %s, but the model's loss takes %d; give it labels "
        "like those that it was traced with",
        output.Key("label"), Counted(labels, "value"), loss.own_labels);
  }
  const auto& shape = output.spec.loss().graph().shape();
  if (loss.kind != Loss::kValues ||
      ElementCount({shape.begin(), shape.end()}) == y.count())
    return absl::OkStatus();
  return BadInput("%s.graph.shape: must be that of the output, %s",
                  output.Key("loss"), ShapeText(y.shape()));
}

// Equal counts are not enough: [2, 3] against [3, 2] would pair the wrong ones.
absl::Status CheckLabelShape(const std::string& key, const Target& target,
                             Value y) {
  const auto& shape = target.labels[0]->shape();
  Shape wanted(shape.begin(), shape.end());
  Shape given = y.shape();
  const bool indices = target.labels[0]->range() == v1::Label::RANGE_INDICES;
  if (indices && !given.empty()) given.pop_back();
  std::erase(wanted, 1);
  std::erase(given, 1);
  if (wanted.size() < 2 || given.size() < 2 || wanted == given ||
      ElementCount(wanted) != target.count)
    return absl::OkStatus();
  return BadInput(
      "%s: the model ends in the shape %s, but the label's is %s; make them "
      "alike%s",
      key, ShapeText(y.shape()), ShapeText({shape.begin(), shape.end()}),
      indices ? ", but for the model's last axis of classes" : "");
}

absl::Status CheckEachOutput(const v1::JobSpec& job,
                             const v1::Encoding& encoding,
                             const ModelGraph& model,
                             const std::vector<OutputEnd>& ends) {
  const std::vector<JobOutput> outputs = OutputsOf(job);
  const std::vector<Target> targets = TargetsOf(encoding);
  if (targets.size() != outputs.size() ||
      model.outputs().size() != outputs.size())
    return BadInput("outputs: are not those that the labels were read for");
  const std::vector<Loss> losses = LossesOf(job);
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Value y = model.outputs()[i];
    if (losses[i].kind == Loss::kInBatchSoftmax) {
      ABSL_RETURN_IF_ERROR(losses[i].towers.Check(model)).SetPrepend()
          << outputs[i].Key("loss") << ": ";
    }
    if (losses[i].own) {
      ABSL_RETURN_IF_ERROR(
          CheckOwnLossFits(outputs[i], losses[i], targets[i].count, y));
    }
    if (losses[i].kind == Loss::kValues) continue;
    if (const v1::Label& label = *targets[i].labels[0]; HasLists(label)) {
      ABSL_RETURN_IF_ERROR(CheckListOutput(ends[i].key, label, y));
      continue;
    }
    ABSL_RETURN_IF_ERROR(CheckLabelShape(ends[i].key, targets[i], y));
    ABSL_RETURN_IF_ERROR(
        CheckOutput(outputs[i], ends[i].key, targets[i].count, y));
  }
  // The loss takes the softmax along the output's last axis, and metrics and
  // predictions along the label's.
  const std::vector<ModelOutput> read = ModelOutputs(job, encoding);
  for (size_t i = 0; i < read.size(); ++i) {
    const OutputMeaning& meaning = read[i].meaning;
    const Value y = model.outputs()[i];
    if (!meaning.soft_labels || meaning.loss != Loss::kCrossEntropy ||
        y.size(-1) == meaning.classes)
      continue;
    return BadInput(
        "%s: the model ends in the shape %s, but the soft labels are of %d "
        "classes; give its last axis that size",
        ends[i].key, ShapeText(y.shape()), meaning.classes);
  }
  return absl::OkStatus();
}

absl::Status CheckWeightsToTrain(const v1::JobSpec& job,
                                 const ModelGraph& model) {
  if (model.weight_count() == 0) {
    return BadInput(
        "model: has no weights to train; add a layer such as dense: {units: "
        "1}");
  }
  if (std::ranges::none_of(model.parameters(), [](const Parameter& each) {
        return each.trainable && each.learning_rate_factor > 0;
      })) {
    return BadInput(
        "model: no layer is trainable, with a learning_rate_factor above 0; "
        "unfreeze the last ones");
  }
  if (!job.outputs().empty() &&
      std::ranges::count(job.outputs(), 0, &v1::Output::loss_weight) ==
          job.outputs_size())
    return BadInput("outputs: every loss_weight is 0; raise one");
  const Optimizer optimizer = OptimizerOf(job);
  if (const auto lazy = std::ranges::find_if(
          model.parameters(),
          [](const Parameter& each) { return each.lazy && each.trainable; });
      optimizer.average && lazy != model.parameters().end()) {
    return BadInput(
        "optimizer.%s.use_ema: moves the average of every row in every step, "
        "but the embedding %s is lazy; remove one of the two",
        CaseName(job.optimizer()), lazy->LayerName());
  }
  for (const Parameter& parameter : model.parameters()) {
    if (optimizer.groups.empty() ||
        parameter.group < std::ssize(optimizer.groups))
      continue;
    return BadInput("optimizer.torch.groups: has %d, but %s is in the group %d",
                    optimizer.groups.size(), parameter.name, parameter.group);
  }
  for (const std::string& name : optimizer.decay_and_clipping.spared) {
    const auto matches = [&](const Parameter& parameter) {
      return parameter.HasName(name);
    };
    if (std::ranges::any_of(model.parameters(), matches)) continue;
    return BadInput(
        "optimizer.%s.exclude_from_weight_decay: no weight is called %s; name "
        "a kind of tensor such as bias, a kind of layer, a layer that has "
        "weights, or one tensor such as %s",
        CaseName(job.optimizer()), Quoted(name), model.parameters()[0].name);
  }
  return absl::OkStatus();
}

// Adds the table in which each in_batch_softmax counts its candidates.
absl::Status AddCandidateCounts(const v1::JobSpec& job,
                                const std::vector<NetworkInput>& inputs,
                                NetworkBuilder& builder) {
  const std::vector<JobOutput> outputs = OutputsOf(job);
  const std::vector<Loss> losses = LossesOf(job);
  for (size_t i = 0; i < losses.size(); ++i) {
    const Towers& towers = losses[i].towers;
    if (towers.id_column < 0) continue;
    const auto input =
        std::ranges::find(inputs, towers.inputs[0], &NetworkInput::name);
    if (input->ids.bag == 0) {
      ABSL_RETURN_IF_ERROR(builder.AddCounts(towers, input->ids.vocabulary));
    } else if (outputs[i].spec.loss().in_batch_softmax().has_candidate_id()) {
      return BadInput(
          "%s.in_batch_softmax.candidate_id: the input %s has bags of ids; "
          "give this column an input of its own, with one id in each cell",
          outputs[i].Key("loss"), Quoted(input->name));
    }
  }
  return absl::OkStatus();
}

// With a `layer`, that is the only output.
absl::StatusOr<Architecture> Build(const v1::JobSpec& job, Shape row,
                                   const std::vector<NetworkInput>& inputs,
                                   const v1::Encoding& labels, int layer = -1) {
  if (ElementCount(row) > kMaxElements) {
    return BadInput(
        "data: a row has more values than the limit of %s; list its widest "
        "columns under data.ignore",
        Grouped(kMaxElements));
  }
  // An input that is alone is the row, so the row takes its shape.
  if (const std::vector<v1::InputSpec> specs = InputsOf(job.data());
      specs.size() == 1 && !specs[0].shape().empty()) {
    const Shape asked(specs[0].shape().begin(), specs[0].shape().end());
    if (ElementCount(asked) == ElementCount(row)) row = asked;
  }
  ABSL_ASSIGN_OR_RETURN(const Wiring wiring, Wiring::Of(job));
  NetworkBuilder builder(job, wiring, row);
  ABSL_RETURN_IF_ERROR(builder.AddInputs(inputs));
  ABSL_RETURN_IF_ERROR(builder.AddLayers());
  ABSL_RETURN_IF_ERROR(AddCandidateCounts(job, inputs, builder));

  std::vector<OutputEnd> ends;
  std::vector<Value> values;
  for (const JobOutput& output : OutputsOf(job)) {
    const int place = wiring.outputs[ends.size()];
    ends.push_back(EndOf(wiring, builder.signal(place)));
    ABSL_ASSIGN_OR_RETURN(const Value y,
                          ValueForLoss(output, ends.back(), place, builder));
    values.push_back(y.rank() == 0 ? Reshape(y, {1}) : y);
  }
  const Value asked = layer < 0 ? Value() : builder.signal(layer).value;
  ABSL_ASSIGN_OR_RETURN(ModelGraph model,
                        std::move(builder).Finish(std::move(values)));
  ABSL_RETURN_IF_ERROR(CheckWeightsToTrain(job, model));
  ABSL_RETURN_IF_ERROR(CheckEachOutput(job, labels, model, ends));
  if (asked) model.set_outputs({asked});
  return Architecture{std::move(model), std::move(ends)};
}

// Labels for a job none of whose labels are arrays.
v1::Encoding PlainLabels(const v1::JobSpec& job) {
  v1::Encoding encoding;
  encoding.mutable_window()->set_horizon(job.data().window().horizon());
  const std::vector<JobOutput> outputs = OutputsOf(job);
  for (int i = 0; i < std::ssize(outputs); ++i) {
    for (int j = 0; j < std::max(outputs[i].spec.label_size(), 1); ++j) {
      (encoding.has_label() ? encoding.add_more_labels()
                            : encoding.mutable_label())
          ->set_output(i);
    }
  }
  return encoding;
}

}  // namespace

absl::StatusOr<Architecture> BuildArchitecture(const v1::JobSpec& job,
                                               const Shape& row) {
  return Build(job, row, {{.shape = row}}, PlainLabels(job));
}

absl::StatusOr<Architecture> BuildArchitecture(const v1::JobSpec& job,
                                               const v1::Encoding& encoding) {
  return Build(job, InputShape(encoding), NetworkInputs(encoding),
               encoding.has_label() ? encoding : PlainLabels(job));
}

absl::StatusOr<ModelGraph> BuildUpTo(const v1::JobSpec& job,
                                     const v1::Encoding& encoding, int place) {
  ABSL_ASSIGN_OR_RETURN(Architecture built,
                        Build(job, InputShape(encoding),
                              NetworkInputs(encoding), encoding, place));
  return std::move(built.model);
}

absl::Status CheckOutputs(const v1::JobSpec& job, const v1::Encoding& encoding,
                          const ModelGraph& model) {
  return CheckEachOutput(job, encoding, model,
                         std::vector<OutputEnd>(model.outputs().size()));
}

}  // namespace lockstep
