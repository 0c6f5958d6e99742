#include "common/model/network_builder.h"

#include <algorithm>
#include <ranges>
#include <string>
#include <utility>

#include "absl/strings/str_join.h"
#include "common/data/spec/input_specs.h"
#include "common/graph/op.h"
#include "common/job/job_rules.h"
#include "common/layers/axes.h"
#include "google/protobuf/util/message_differencer.h"

namespace lockstep {

NetworkBuilder::NetworkBuilder(const v1::JobSpec& job, const Wiring& wiring,
                               const Shape& row)
    : job_(job), wiring_(wiring), model_(row) {}

absl::Status NetworkBuilder::AddInputs(
    const std::vector<NetworkInput>& inputs) {
  const std::vector<v1::InputSpec> specs = InputsOf(job_.data());
  if (inputs.size() != specs.size()) {
    return BadInput(
        "data.inputs: are not those that the columns were read for");
  }
  for (int i = 0; i < std::ssize(inputs); ++i) {
    const NetworkInput& input = inputs[i];
    const std::string& key = wiring_.layers[i].key;
    const int64_t count = ElementCount(input.shape);
    Shape shape(specs[i].shape().begin(), specs[i].shape().end());
    if (shape.empty()) shape = input.shape;
    if (ElementCount(shape) != count) {
      return BadInput(
          "%s.shape: %s does not multiply to the %d values that a row has; "
          "correct it, or choose the columns with %s.features or data.ignore",
          key, ShapeText(shape), count, key);
    }
    Value x = model_.input();
    if (inputs.size() > 1)
      x = Slice(x, -1, input.first, count / (x.count() / x.size(-1)));
    signals_.push_back({.value = Reshape(x, shape), .activated_at = i});
    summaries_.push_back({.name = specs[i].name(),
                          .output = signals_.back().value,
                          .kind = "input"});
    tensors_.push_back(0);
    inputs_.push_back(input);
  }
  const absl::Status& status = model_.graph().status();
  return status.ok() ? status : BadInput("data: %s", status.message());
}

absl::Status NetworkBuilder::AddLayers() {
  for (int i = wiring_.input_count; i < std::ssize(wiring_.layers); ++i) {
    const absl::StatusOr<Signal> signal = AddLayer(i);
    if (!signal.ok()) return LayerError(wiring_.layers[i], signal.status());
    signals_.push_back(*signal);
  }
  return absl::OkStatus();
}

absl::Status NetworkBuilder::AddCounts(const Towers& towers, int64_t ids) {
  LayerSummary& dot =
      *std::ranges::find(summaries_, towers.dot, &LayerSummary::name);
  if (dot.weights > 0) {
    return BadInput("outputs: %s has two in_batch_softmax losses; keep one",
                    Quoted(dot.name));
  }
  dot.weights = dot.frozen = ids;
  model_.AddWeight({.name = towers.CountsName(),
                    .shape = {ids, 1},
                    .trainable = false,
                    .lazy = true});
  return absl::OkStatus();
}

LayerContext::Place NetworkBuilder::PlaceOf(const WiredLayer& layer) const {
  LayerContext::Place place = {
      .name = layer.name,
      .trainable = layer.trainable,
      .learning_rate_factor = layer.learning_rate_factor};
  place.masks.reserve(layer.inputs.size());
  for (const int input : layer.inputs)
    place.masks.push_back(signals_[input].mask);
  if (const WiredLayer& owner = wiring_.layers[layer.weights_of];
      &owner != &layer) {
    place.same_weights_as = owner.name;
  }
  if (!layer.inputs.empty() && layer.inputs[0] < wiring_.input_count) {
    const NetworkInput& input = inputs_[layer.inputs[0]];
    place.ids = input.ids;
    place.text_model = input.text_model;
    place.image_model = input.image_model;
  }
  return place;
}

// Ids must reach an embedding just as the data has them.
absl::Status NetworkBuilder::CheckIds(const WiredLayer& embedding) const {
  const int from = embedding.inputs[0];
  const int source = wiring_.SourceOf(from, /*through_slices=*/true);
  if (source < 0) {
    return BadInput(
        "takes ids, so it must be the first layer or read an input, with at "
        "most a reshape or a slice between");
  }
  const std::string& name = wiring_.layers[source].name;
  if (const IdLayout& ids = inputs_[source].ids;
      source != from && ids.tokens + ids.columns > 0) {
    return BadInput("must read the ids of %s directly; reshape its output",
                    Quoted(name));
  }
  const v1::InputSpec input = InputsOf(job_.data())[source];
  if (wiring_.SourceOf(from, /*through_slices=*/false) == source ||
      wiring_.IdLimit(source) > 0 ||
      (!input.standardize() && !input.has_divide_by()))
    return absl::OkStatus();
  return BadInput(
      "takes ids from a slice of %s, whose values are scaled; give the ids an "
      "input of their own, or set %s.standardize: false",
      Quoted(name), wiring_.layers[source].key);
}

absl::StatusOr<Signal> NetworkBuilder::AddLayer(int place) {
  const WiredLayer& layer = wiring_.layers[place];
  if (layer.spec->has_embedding()) ABSL_RETURN_IF_ERROR(CheckIds(layer));
  LayerSummary summary = {.name = layer.name, .kind = CaseName(*layer.spec)};
  std::vector<Value> inputs;
  Signal signal;
  for (const int input : layer.inputs) {
    inputs.push_back(signals_[input].value);
    summary.inputs.push_back(wiring_.layers[input].name);
    signal.last_weights =
        std::max(signal.last_weights, signals_[input].last_weights);
  }

  const size_t tensors_before = model_.parameters().size();
  LayerContext context(*layer.spec, PlaceOf(layer), model_);
  const absl::StatusOr<Value> output =
      LayerKind::Add(*layer.spec, inputs, context);
  if (!model_.graph().status().ok() &&
      std::ranges::count(inputs, 0, &Value::rank) > 0) {
    return BadInput(
        "gets one number without an axis; put reshape: [1] before it");
  }
  ABSL_RETURN_IF_ERROR(model_.graph().status());
  ABSL_ASSIGN_OR_RETURN(signal.value, output);
  tensors_.push_back(context.weights_used());
  if (tensors_[layer.weights_of] != tensors_[place]) {
    return BadInput("has %s, but %s has %d; give the two the same options",
                    Counted(tensors_[place], "tensor"),
                    wiring_.layers[layer.weights_of].name,
                    tensors_[layer.weights_of]);
  }

  for (size_t i = tensors_before; i < model_.parameters().size(); ++i) {
    const int64_t count = model_.weights()[i].count();
    summary.weights += count;
    if (!model_.parameters()[i].trainable || model_.updates()[i])
      summary.frozen += count;
  }
  summary.output = signal.value;
  summaries_.push_back(std::move(summary));
  signal.mask = context.output_mask();
  if (context.weights_used() > 0) signal.last_weights = place;
  FollowActivation(place, context, signal);
  return signal;
}

void NetworkBuilder::FollowActivation(int place, const LayerContext& context,
                                      Signal& signal) const {
  const std::vector<int>& inputs = wiring_.layers[place].inputs;
  signal.activated_at = place;
  const std::optional<v1::Activation>& own = context.activation();
  signal.from_probabilities =
      own && context.passing() == LayerContext::Passing::kNothing
          ? own->has_sigmoid() || own->has_softmax()
          : std::ranges::any_of(inputs, [&](int input) {
              return signals_[input].from_probabilities;
            });
  const auto is_linear = [&](int input) { return signals_[input].is_linear(); };
  switch (context.passing()) {
    case LayerContext::Passing::kNothing:
      signal.activation = context.activation();
      signal.before_activation = context.before_activation();
      return;
    case LayerContext::Passing::kActivation:
      signal.activation = signals_[inputs[0]].activation;
      signal.activated_at = signals_[inputs[0]].activated_at;
      return;
    case LayerContext::Passing::kLinear:
      if (std::ranges::any_of(inputs, is_linear)) signal.activation.emplace();
      return;
    case LayerContext::Passing::kRange:
      break;
  }
  const std::optional<v1::Activation>& first = signals_[inputs[0]].activation;
  const auto is_alike = [&](int input) {
    const std::optional<v1::Activation>& other = signals_[input].activation;
    return first && other &&
           google::protobuf::util::MessageDifferencer::Equals(*first, *other);
  };
  if (std::ranges::all_of(inputs, is_alike)) signal.activation = first;
}

absl::Status NetworkBuilder::LayerError(const WiredLayer& layer,
                                        const absl::Status& cause) const {
  const auto describe = [&](std::string* out, int input) {
    absl::StrAppend(out, wiring_.layers[input].name, " ",
                    ShapeText(signals_[input].value.shape()));
  };
  const auto some = absl::MakeSpan(layer.inputs).subspan(0, 8);
  return BadInput(
      "%s.%s: %s (%s reads %s)", layer.key, CaseName(*layer.spec),
      cause.message(), layer.name,
      some.empty() ? "nothing" : absl::StrJoin(some, " and ", describe));
}

Value NetworkBuilder::WithoutActivation(int place) {
  const int start = signals_[place].activated_at;
  Value x = signals_[start].before_activation;
  if (!x) return x;
  std::vector<int> chain;
  for (; place != start; place = wiring_.layers[place].inputs[0])
    chain.push_back(place);
  // Resolved() keeps the summaries' values, and the activation may be dead.
  summaries_[start].output = x;
  for (const int each : std::views::reverse(chain)) {
    const WiredLayer& layer = wiring_.layers[each];
    LayerContext context(*layer.spec, PlaceOf(layer), model_);
    // It has taken this shape before.
    x = summaries_[each].output = *LayerKind::Add(*layer.spec, {x}, context);
  }
  return x;
}

absl::StatusOr<ModelGraph> NetworkBuilder::Finish(
    std::vector<Value> outputs) && {
  for (LayerSummary& summary : summaries_) model_.AddLayer(std::move(summary));
  model_.set_outputs(std::move(outputs));
  for (size_t i = 0; i < wiring_.outputs.size(); ++i) {
    const Signal& signal = signals_[wiring_.outputs[i]];
    if (!signal.mask) continue;
    // A merging layer may have broadcast the value beyond its mask.
    const graph::Type steps = {graph::WithLast(signal.value.shape(), 1),
                               graph::Scope::kRow};
    model_.SetMask(i, Broadcast(WithUnitAxis(signal.mask), steps));
  }
  if (const absl::Status& status = model_.graph().status(); !status.ok())
    return BadInput("model: %s", status.message());
  return std::move(model_);
}

}  // namespace lockstep
