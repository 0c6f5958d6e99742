#include "common/nn/step_programs.h"

#include <algorithm>
#include <iterator>

#include "absl/status/status_macros.h"
#include "common/nn/regularization.h"
#include "glog/logging.h"

namespace lockstep {
namespace {

using enum StepPrograms::Array;

// One output's loss, with a value for each of a row's labels.
struct LabelLosses {
  Value losses;
  // These two are 0 or 1. Each has no value if it would always be 1.
  Value present;  // The row has the label.
  Value counted;  // And it is no padding.
};

// With `may_lack`, a label may be NaN. Under a model's own loss, it only finds
// which labels count.
LabelLosses MaskedLosses(const Loss& loss, Value output, Value mask,
                         Value labels, bool may_lack) {
  LabelLosses result;
  const auto count_only = [&](Value kept) {
    result.counted = result.counted ? result.counted * kept : kept;
  };
  if (may_lack) {
    count_only(result.present = Equal(labels, labels));
    labels = Select(result.present, labels, 0);
  }
  if (loss.ignores_negative) count_only(Less(-1, labels));
  if (mask) {
    const Shape by_step = {mask.count(), labels.count() / mask.count()};
    const Value kept = Reshape(1 - Equal(mask, 0), {mask.count(), 1});
    count_only(Reshape(Broadcast(kept, {by_step, graph::Scope::kRow}),
                       labels.shape()));
  }
  if (loss.own) return result;
  result.losses = loss.Of(output, labels);
  if (result.counted) result.losses = Select(result.counted, result.losses, 0);
  return result;
}

Value OnesLike(Value x) { return Broadcast(Constant(x.graph(), 1), x.type()); }

// As in Keras, a loss is the mean over the batch's labels that are no padding.
// This turns the mean over all of them into that.
Value PaddingFactor(const LabelLosses& own) {
  const auto total = [](Value x) {
    return SumOverBatch(ReduceSum(x, 0, 1), 1);
  };
  // Two statements, so that no compiler chooses their order in the exchange.
  const Value all = total(own.present ? own.present : OnesLike(own.counted));
  return all / Max(total(own.counted), 1);
}

// Adds nodes to its own copy of a model, and binds their inputs and outputs.
class ProgramBuilder {
 public:
  // The weights are read from that offset of that array.
  ProgramBuilder(const ModelGraph& model, ModelGraph::Mode mode,
                 absl::Span<const PackedSegment> packed = {},
                 bool own_loss = false, int array = kWeights,
                 int64_t offset = 0)
      : model_(model.Resolved(mode, packed, own_loss)),
        mode_(mode),
        own_loss_(model_.own_loss()) {
    bindings_.inputs.push_back({model_.input(), kFeatures});
    for (size_t i = 0; i < model_.weights().size(); ++i) {
      bindings_.inputs.push_back(
          {model_.weights()[i], array, offset + OffsetOf(i)});
    }
  }

  const ModelGraph& model() const { return model_; }

  // Binds the outputs too.
  std::vector<LabelLosses> AddLosses(const StepOptions& options) {
    const std::vector<Loss>& losses = options.losses;
    std::vector<Value> outputs;
    for (const Value output : model_.outputs())
      outputs.push_back(Reshape(output, {output.count()}));
    bindings_.outputs.push_back({Joined(outputs), kOutputs});
    if (losses.empty()) return {};
    places_ = OutputPlaces(model_, losses);
    const std::vector<Value> labels = LabelInputs(kLabels, own_loss_.labels);
    const bool masked = std::ranges::any_of(places_, &OutputPlace::masked);
    std::vector<LabelLosses> results;
    std::vector<Value> values;
    std::vector<Value> counted;
    for (size_t i = 0; i < losses.size(); ++i) {
      const LabelLosses& own = results.emplace_back(
          losses[i].kind == Loss::kInBatchSoftmax
              ? LabelLosses{losses[i].towers.LossOf(model_, mode_)}
              : MaskedLosses(losses[i], model_.outputs()[i], model_.masks()[i],
                             labels[i], losses.size() > 1));
      values.push_back(own.losses);
      counted.push_back(masked && !own.counted ? OnesLike(labels[i])
                                               : own.counted);
    }
    if (!own_loss_.labels)
      bindings_.outputs.push_back({Joined(values), kLosses});
    if (masked) bindings_.outputs.push_back({Joined(counted), kCounted});
    if (!own_loss_.labels) return results;
    if (options.weighted)
      own_loss_.Weigh(Slice(LabelInputs(kLabelWeights)[0], 0, 0, 1));
    bindings_.outputs.push_back({Joined(own_loss_.RowValues()), kTerms});
    return {};
  }

  void AddTraining(const StepOptions& options,
                   const std::vector<LabelLosses>& losses,
                   const std::vector<SparseTable>& tables) {
    std::vector<Value> label_weights;
    if (options.weighted && !losses.empty())
      label_weights = LabelInputs(kLabelWeights);
    std::vector<graph::Objective> terms = Penalties(model_);
    if (own_loss_.labels) {
      std::ranges::copy(own_loss_.Objectives(Input({}, kLossScale)),
                        std::back_inserter(terms));
    }
    for (int i = 0; i < std::ssize(losses); ++i) {
      Value scale = Input({}, kLossScale, i);
      if (places_[i].masked) scale = scale * PaddingFactor(losses[i]);
      terms.push_back({losses[i].losses,
                       options.weighted ? scale * label_weights[i] : scale});
    }

    const Optimizer& optimizer = *options.optimizer;
    for (int i = 0; i < optimizer.rate_count(); ++i)
      rates_.push_back(Input({}, kRates, i));
    std::vector<size_t> trained;
    for (size_t i = 0; i < model_.weights().size(); ++i) {
      const Value next = model_.updates()[i];
      if (!next && model_.parameters()[i].trainable) {
        trained.push_back(i);
        continue;
      }
      if (next) bindings_.outputs.push_back({next, kWeights, OffsetOf(i)});
      // As in Keras, what no optimizer changes is not averaged.
      if (optimizer.average) {
        bindings_.outputs.push_back({next ? next : model_.weights()[i], kSlots,
                                     SlotOffset(optimizer.average_slot(), i)});
      }
    }
    AddSteps(optimizer, AddGradients(terms, trained, tables));
  }

  void AddPenalty() {
    Value sum;
    for (const auto& [value, weight] : Penalties(model_)) {
      const Value term =
          Reshape(ReduceSum(value, 0, value.rank()), {}) * weight;
      sum = sum ? sum + term : term;
    }
    if (sum) bindings_.outputs.push_back({sum, kPenalty});
  }

  absl::StatusOr<graph::Program> Compile(
      const graph::CompileOptions& options) const {
    ABSL_RETURN_IF_ERROR(model_.graph().status());
    return graph::Compile(model_.graph(), bindings_, options);
  }

 private:
  int64_t OffsetOf(size_t weight) const {
    return model_.parameters()[weight].offset;
  }

  Value Input(const graph::Type& type, int array, int64_t offset = 0) {
    bindings_.inputs.push_back({model_.graph().Input(type), array, offset});
    return bindings_.inputs.back().value;
  }

  int64_t SlotOffset(int slot, size_t weight) const {
    return slot * model_.weight_count() + OffsetOf(weight);
  }

  static Value Joined(const std::vector<Value>& parts) {
    return parts.size() == 1 ? parts[0] : graph::Concat(parts, 0);
  }

  // Each output's part of an array that has a value for each label. `all` is
  // the graph's input for that array, if it has one already.
  std::vector<Value> LabelInputs(int array, Value all = {}) {
    const OutputPlace& last = places_.back();
    const graph::Type type = {{last.first_label + last.labels},
                              graph::Scope::kRow};
    if (!all) all = model_.graph().Input(type);
    CHECK(all.shape() == type.shape);
    bindings_.inputs.push_back({all, array});
    if (places_.size() == 1) return {all};
    std::vector<Value> parts;
    parts.reserve(places_.size());
    for (const OutputPlace& place : places_)
      parts.push_back(Slice(all, 0, place.first_label, place.labels));
    return parts;
  }

  struct Gradient {
    size_t parameter = 0;
    Value value;  // No value for a table that is updated by rows.
    int table = -1;
  };

  // A sparse table's gradient stops at its gathers, and TableSteps takes it
  // from there.
  std::vector<Gradient> AddGradients(const std::vector<graph::Objective>& terms,
                                     const std::vector<size_t>& trained,
                                     const std::vector<SparseTable>& tables) {
    std::vector<Gradient> gradients;
    std::vector<Value> wanted;
    for (const size_t index : trained) {
      Gradient& own = gradients.emplace_back(index);
      const Value weight = model_.weights()[index];
      const auto table =
          std::ranges::find(tables, index, &SparseTable::parameter);
      if (table == tables.end()) {
        wanted.push_back(weight);
        continue;
      }
      own.table = table - tables.begin();
      if (!table->by_rows) {
        own.value =
            Input(weight.type(), kTableGradients, table->gradient_offset);
      }
      for (const graph::Node* gather : GathersFrom(weight))
        wanted.push_back(gather->outputs[0]);
    }
    const std::vector<Value> found = Gradients(terms, wanted);
    size_t next = 0;
    int array = kArrayCount;
    for (Gradient& own : gradients) {
      if (own.table < 0) {
        own.value = found[next++];
        continue;
      }
      for (size_t use = 0; use < tables[own.table].uses.size(); ++use) {
        // Padding is the id 0 with the gradient +0, which changes no sum.
        for (const Value each : {wanted[next].node().inputs[1], found[next]}) {
          bindings_.outputs.push_back(
              {each.packing() ? UnpackTokens(each) : each, array++});
        }
        ++next;
      }
    }
    // Each use adds 1 to its count.
    for (const SparseTable& table : tables) {
      if (!model_.parameters()[table.parameter].is_counts()) continue;
      const graph::Node& gather =
          *GathersFrom(model_.weights()[table.parameter])[0];
      bindings_.outputs.push_back({gather.inputs[1], array++});
      bindings_.outputs.push_back({OnesLike(gather.outputs[0]), array++});
    }
    return gradients;
  }

  void AddSteps(const Optimizer& optimizer,
                const std::vector<Gradient>& gradients) {
    const DecayAndClipping& clipping = optimizer.decay_and_clipping;
    std::vector<Value> factors(gradients.size());
    if (clipping.clips_norms()) {
      std::vector<Value> norms;
      norms.reserve(gradients.size());
      for (const auto& [index, value, table] : gradients)
        norms.push_back(value ? NormOf(value) : Input({}, kTableNorms, table));
      factors = ClippingFactors(clipping, norms);
    }
    for (size_t i = 0; i < gradients.size(); ++i) {
      const auto& [index, value, table] = gradients[i];
      if (value) {
        AddStep(optimizer, index, Clipped(clipping, value, factors[i]));
      } else if (factors[i]) {
        bindings_.outputs.push_back({factors[i], kClippingFactors, table});
      }
    }
  }

  void AddStep(const Optimizer& optimizer, size_t index, Value gradient) {
    const Value weight = model_.weights()[index];
    std::vector<Value> slots(optimizer.slots);
    for (int i = 0; i < optimizer.slots; ++i)
      slots[i] = Input({weight.shape()}, kSlots, SlotOffset(i, index));
    const std::vector<Value> before = slots;
    bindings_.outputs.push_back(
        {optimizer.AddStep(model_.parameters()[index], rates_, weight, gradient,
                           absl::MakeSpan(slots)),
         kWeights, OffsetOf(index)});
    for (int i = 0; i < optimizer.slots; ++i) {
      // One group's rule may need fewer slots than another's.
      if (slots[i] != before[i])
        bindings_.outputs.push_back({slots[i], kSlots, SlotOffset(i, index)});
    }
  }

  ModelGraph model_;
  const ModelGraph::Mode mode_;
  OwnLoss own_loss_;
  graph::Bindings bindings_;
  std::vector<OutputPlace> places_;
  std::vector<Value> rates_;
};

}  // namespace

std::vector<OutputPlace> OutputPlaces(const ModelGraph& model,
                                      absl::Span<const Loss> losses) {
  CHECK(losses.empty() || losses.size() == model.outputs().size());
  std::vector<OutputPlace> places;
  OutputPlace place = {.width = 0, .labels = 0};
  for (size_t i = 0; i < model.outputs().size(); ++i) {
    const Value output = model.outputs()[i];
    place = {.first = place.first + place.width,
             .width = output.count(),
             .first_label = place.first_label + place.labels,
             .labels = 0};
    if (!losses.empty()) {
      place.labels = losses[i].LabelCount(output);
      place.masked = model.masks()[i] || losses[i].ignores_negative;
    }
    places.push_back(place);
  }
  return places;
}

absl::StatusOr<StepPrograms> StepPrograms::Of(const ModelGraph& model,
                                              const StepOptions& options) {
  using Mode = ModelGraph::Mode;
  StepPrograms programs = {.packed = model.GainsFromPacking(options.segments),
                           .output_width = model.output_width(),
                           .places = OutputPlaces(model, options.losses)};
  programs.masked = std::ranges::any_of(programs.places, &OutputPlace::masked);
  programs.labels =
      programs.places.back().first_label + programs.places.back().labels;
  absl::Span<const PackedSegment> segments;
  if (programs.packed) segments = options.segments;

  const bool averages = options.optimizer && options.optimizer->average;
  const int delivered = averages ? kSlots : kWeights;
  const int64_t offset =
      averages ? options.optimizer->average_slot() * model.weight_count() : 0;
  const bool own_loss = std::ranges::any_of(options.losses, &Loss::own);
  if (own_loss) programs.terms = std::ssize(model.own_loss().RowValues());
  ProgramBuilder evaluation(model, Mode::kPrediction, segments, own_loss,
                            delivered, offset);
  programs.input_width = evaluation.model().input().count();
  evaluation.AddLosses(options);
  ABSL_ASSIGN_OR_RETURN(programs.evaluation,
                        evaluation.Compile(options.compile));

  ProgramBuilder penalty(model, Mode::kPrediction);
  penalty.AddPenalty();
  ABSL_ASSIGN_OR_RETURN(programs.penalty, penalty.Compile(options.compile));

  if (!options.optimizer) return programs;
  ProgramBuilder training(model, Mode::kTraining, segments, own_loss);
  const std::vector<LabelLosses> losses = training.AddLosses(options);
  ABSL_ASSIGN_OR_RETURN(programs.tables,
                        ChooseSparseTables(training.model(), *options.optimizer,
                                           options.sparsity, options.compile));
  programs.clips_norms = options.optimizer->decay_and_clipping.clips_norms();
  training.AddTraining(options, losses, programs.tables);
  ABSL_ASSIGN_OR_RETURN(programs.training, training.Compile(options.compile));
  return programs;
}

int64_t StepPrograms::ListFloats(int64_t rows) const {
  int64_t floats = 0;
  for (const SparseTable& table : tables) {
    for (const int64_t ids_per_row : table.uses)
      floats += std::min(rows * ids_per_row, table.entries) * (1 + table.width);
  }
  return floats;
}

int64_t StepPrograms::SpreadFloats() const {
  int64_t floats = 0;
  for (const SparseTable& table : tables)
    floats += table.by_rows ? 0 : table.entries * table.width;
  return floats;
}

int64_t StepPrograms::WorkspaceFloats(graph::Chunks chunks) const {
  return std::max({chunks.WorkspaceFloats(evaluation),
                   chunks.WorkspaceFloats(training), penalty.fixed_floats});
}

graph::Chunks StepPrograms::ChooseChunks(LaneRange held, int64_t max_rows,
                                         int64_t bytes) const {
  const int64_t floats = bytes / static_cast<int64_t>(sizeof(float));
  // All that fit are equally good, and the first of equals wins.
  const graph::Program& largest = training.rows.empty() ? evaluation : training;
  return std::ranges::min(ChunkChoices(largest, held, max_rows), {},
                          [&](graph::Chunks chunks) {
                            return std::max(WorkspaceFloats(chunks), floats);
                          });
}

}  // namespace lockstep
