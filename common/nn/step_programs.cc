#include "common/nn/step_programs.h"

#include <algorithm>

#include "absl/status/status_macros.h"
#include "common/nn/regularization.h"

namespace lockstep {
namespace {

using enum StepPrograms::Array;

// Adds nodes to its own copy of a model, and binds their inputs and outputs.
class ProgramBuilder {
 public:
  explicit ProgramBuilder(ModelGraph model) : model_(std::move(model)) {
    bindings_.inputs.push_back({model_.input(), kFeatures});
    for (size_t i = 0; i < model_.weights().size(); ++i)
      bindings_.inputs.push_back({model_.weights()[i], kWeights, OffsetOf(i)});
  }

  const ModelGraph& model() const { return model_; }

  // Returns the losses.
  Value AddLoss(const Loss& loss) {
    const Value outputs = Reshape(model_.output(), {model_.output().count()});
    const Value labels = Input(
        {{loss.LabelCount(outputs.count())}, graph::Scope::kRow}, kLabels);
    const Value losses = loss.Of(outputs, labels);
    bindings_.outputs.push_back({outputs, kOutputs});
    bindings_.outputs.push_back({losses, kLosses});
    return losses;
  }

  void AddTraining(Value losses, const Optimizer& optimizer, bool weighted) {
    Value scale = Input({}, kLossScale);
    if (weighted) {
      scale =
          scale * Input({losses.shape(), graph::Scope::kRow}, kLabelWeights);
    }
    std::vector<graph::Objective> terms = Penalties(model_);
    terms.push_back({losses, scale});

    std::vector<size_t> trained;
    std::vector<Value> weights;
    for (size_t i = 0; i < model_.weights().size(); ++i) {
      if (const Value next = model_.updates()[i]) {
        bindings_.outputs.push_back({next, kWeights, OffsetOf(i)});
      } else {
        trained.push_back(i);
        weights.push_back(model_.weights()[i]);
      }
    }
    std::vector<Value> gradients = Gradients(terms, weights);
    Clip(optimizer.decay_and_clipping, gradients);
    const Value descent = Input({}, kRates, 0);
    const Value decay = Input({}, kRates, 1);
    for (size_t i = 0; i < trained.size(); ++i) {
      Value weight = weights[i];
      if (optimizer.decay_and_clipping.weight_decay > 0)
        weight = weight - weight * decay;
      AddStep(optimizer, {weight, gradients[i], descent}, OffsetOf(trained[i]));
    }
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

  void AddStep(const Optimizer& optimizer, Optimizer::Step step,
               int64_t offset) {
    const auto slot_offset = [&](int slot) {
      return slot * model_.weight_count() + offset;
    };
    std::vector<Value> slots(optimizer.slots);
    for (int i = 0; i < optimizer.slots; ++i)
      slots[i] = Input({step.weight.shape()}, kSlots, slot_offset(i));
    step.slots = absl::MakeSpan(slots);
    bindings_.outputs.push_back({optimizer.rule(step), kWeights, offset});
    for (int i = 0; i < optimizer.slots; ++i)
      bindings_.outputs.push_back({slots[i], kSlots, slot_offset(i)});
  }

  ModelGraph model_;
  graph::Bindings bindings_;
};

}  // namespace

absl::StatusOr<StepPrograms> StepPrograms::Of(const ModelGraph& model,
                                              const StepOptions& options) {
  using Mode = ModelGraph::Mode;
  StepPrograms programs = {.packed = model.GainsFromPacking(options.segments),
                           .output_width = model.output().count()};
  absl::Span<const PackedSegment> segments;
  if (programs.packed) segments = options.segments;

  ProgramBuilder evaluation(model.Resolved(Mode::kPrediction, segments));
  programs.input_width = evaluation.model().input().count();
  programs.labels = evaluation.AddLoss(options.loss).count();
  ABSL_ASSIGN_OR_RETURN(programs.evaluation,
                        evaluation.Compile(options.compile));

  const graph::CompileOptions uncached = {.fuse = options.compile.fuse};
  ProgramBuilder penalty(model.Resolved(Mode::kPrediction));
  penalty.AddPenalty();
  ABSL_ASSIGN_OR_RETURN(programs.penalty, penalty.Compile(uncached));

  if (!options.optimizer) return programs;
  ProgramBuilder training(model.Resolved(Mode::kTraining, segments));
  training.AddTraining(training.AddLoss(options.loss), *options.optimizer,
                       options.weighted);
  ABSL_ASSIGN_OR_RETURN(programs.training, training.Compile(uncached));
  return programs;
}

int64_t StepPrograms::WorkspaceFloats(graph::Chunks chunks) const {
  return std::max({chunks.WorkspaceFloats(evaluation),
                   chunks.WorkspaceFloats(training), penalty.fixed_floats});
}

graph::Chunks StepPrograms::ChooseChunks(LaneRange held, int64_t max_rows,
                                         int64_t bytes) const {
  const int64_t floats = bytes / static_cast<int64_t>(sizeof(float));
  // All that fit are equally good, and the first of equals wins.
  return std::ranges::min(ChunkChoices(training, held, max_rows), {},
                          [&](graph::Chunks chunks) {
                            return std::max(WorkspaceFloats(chunks), floats);
                          });
}

}  // namespace lockstep
