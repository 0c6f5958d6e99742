#include "common/nn/replica.h"

#include <algorithm>
#include <array>
#include <utility>

#include "absl/memory/memory.h"
#include "absl/status/status_macros.h"
#include "glog/logging.h"

namespace lockstep {

absl::StatusOr<std::unique_ptr<Replica>> Replica::Create(
    Device& device, const ModelGraph& model, const State& state,
    const Options& options) {
  const std::optional<Optimizer>& optimizer = options.step.optimizer;
  CHECK_EQ(state.weights.size(), model.weight_count());
  CHECK_EQ(state.slots.size(),
           optimizer ? optimizer->slots * model.weight_count() : 0);
  ABSL_ASSIGN_OR_RETURN(StepPrograms programs,
                        StepPrograms::Of(model, options.step));
  auto replica = absl::WrapUnique(
      new Replica(device, std::move(programs), state, options));
  replica->AllocateWorkspace();
  ABSL_RETURN_IF_ERROR(device.Wait());
  replica->weights_.Upload(state.weights.size());
  replica->slots_.Upload(state.slots.size());
  ABSL_RETURN_IF_ERROR(device.Wait());
  return replica;
}

Replica::Replica(Device& device, StepPrograms programs, const State& state,
                 const Options& options)
    : device_(device),
      programs_(std::move(programs)),
      options_(options),
      subtrees_(Subtrees(options.held)),
      state_owner_(state.owner),
      weights_(device, state.weights),
      gradients_(device, std::ssize(subtrees_) * programs_.training.sum_floats),
      slots_(device, state.slots),
      outputs_(device, options.max_rows * programs_.output_width),
      losses_(device, options.max_rows * programs_.labels),
      counted_(device, programs_.masked ? losses_.size() : 0),
      terms_(device, options.max_rows * programs_.terms),
      loss_scale_(device, std::ssize(programs_.places)),
      rates_(device,
             options.step.optimizer ? options.step.optimizer->rate_count() : 0),
      penalty_(device, 1),
      tables_(device, programs_,
              {weights_.on_device(), slots_.on_device(), weights_.size(),
               options.step.optimizer ? options.step.optimizer->slots : 0,
               rates_.on_device()},
              options.max_rows, options.held),
      penalizing_(device, programs_.penalty, {}) {
  for (const graph::Exchange& exchange : programs_.training.exchanges) {
    statistics_.emplace_back(device, std::ssize(subtrees_) * exchange.floats);
    statistics_on_device_.push_back(statistics_.back().on_device());
  }
  std::ranges::fill(losses_.host(), 0.0F);
  const int64_t rows = options.max_rows;
  for (Batch& batch : batches_) {
    batch = {{device, rows * programs_.input_width},
             {device, rows * programs_.labels},
             {device, rows},
             {device, options.step.weighted ? rows * programs_.labels : 0}};
    tables_.Bind(batch.arrays);
    const auto bind = [&](StepPrograms::Array array, const Mirror<float>& to) {
      batch.arrays[array] = to.on_device();
    };
    bind(StepPrograms::kFeatures, batch.features);
    bind(StepPrograms::kLabels, batch.labels);
    bind(StepPrograms::kLabelWeights, batch.weights);
    bind(StepPrograms::kOutputs, outputs_);
    bind(StepPrograms::kLosses, losses_);
    bind(StepPrograms::kCounted, counted_);
    bind(StepPrograms::kTerms, terms_);
    bind(StepPrograms::kLossScale, loss_scale_);
    bind(StepPrograms::kWeights, weights_);
    bind(StepPrograms::kSlots, slots_);
    bind(StepPrograms::kRates, rates_);
    bind(StepPrograms::kPenalty, penalty_);
  }
}

void Replica::AllocateWorkspace() {
  // A GPU's last tenth is for the driver's own needs, such as recordings.
  int64_t bytes = options_.workspace_bytes;
  if (const std::optional<int64_t> free = device_.FreeBytes())
    bytes = std::min(bytes, *free / 10 * 9);
  chunks_ = programs_.ChooseChunks(options_.held, options_.max_rows, bytes);
  workspace_ = {device_, programs_.WorkspaceFloats(chunks_)};
  evaluation_.emplace(
      device_, programs_.evaluation, chunks_,
      programs_.evaluation.needs_whole_lanes ? options_.held : LaneRange());
  training_.emplace(device_, programs_.training, chunks_, options_.held);
}

graph::Memory Replica::MemoryOf(const Batch& batch) const {
  return {batch.arrays, workspace_.data(), gradients_.on_device(),
          batch.row_keys.on_device(), statistics_on_device_};
}

BatchSlots Replica::NextBatch() {
  const Batch& batch = batches_[next_];
  return {batch.features.host(), batch.labels.host(), batch.row_keys.host(),
          batch.weights.host(), programs_.packed};
}

void Replica::Stage(int64_t rows) {
  CHECK_LE(rows, options_.max_rows);
  Batch& batch = batches_[next_];
  batch.rows = rows;
  batch.features.Upload(rows * programs_.input_width);
  batch.labels.Upload(rows * programs_.labels);
  if (options_.step.optimizer) batch.row_keys.Upload(rows);
  if (options_.step.weighted) batch.weights.Upload(rows * programs_.labels);
}

void Replica::Evaluate(LaneLayout layout) {
  CHECK(!awaits_statistics());
  const Batch& batch = batches_[next_];
  if (!programs_.evaluation.needs_whole_lanes)
    layout = {.batch_rows = batch.rows};
  CHECK_EQ(layout.rows(), batch.rows);
  Run(/*trains=*/false, layout,
      [&] { evaluation_->RunRows(MemoryOf(batch), layout); });
  EndBatch();
}

void Replica::ForwardBackward(const LaneLayout& layout,
                              const graph::SumListener* listener) {
  CHECK(options_.step.optimizer && !awaits_statistics());
  CHECK_EQ(layout.rows(), batches_[next_].rows);
  for (size_t i = 0; i < programs_.places.size(); ++i) {
    const Loss& loss = options_.step.losses[i];
    const int64_t labels = loss.own ? 1 : programs_.places[i].labels;
    loss_scale_.host()[i] =
        loss.weight / static_cast<float>(layout.batch_rows * labels);
  }
  loss_scale_.Upload(loss_scale_.size());
  layout_ = layout;
  has_lists_ = false;
  RunTraining(listener);
}

absl::StatusOr<absl::Span<float>> Replica::ReadStatistics() {
  CHECK(awaits_statistics());
  Mirror<float>& sums = statistics_[stages_done_ - 1];
  sums.Download(sums.size());
  ABSL_RETURN_IF_ERROR(device_.Wait());
  return sums.host();
}

void Replica::Resume(const graph::SumListener* listener) {
  CHECK(awaits_statistics());
  const int exchange = stages_done_ - 1;
  statistics_[exchange].Upload(programs_.training.exchanges[exchange].floats);
  RunTraining(listener);
}

void Replica::Run(bool trains, const LaneLayout& layout,
                  absl::FunctionRef<void()> calls) {
  const graph::Program& program =
      trains ? programs_.training : programs_.evaluation;
  if (!program.token_lengths.empty()) return calls();
  device_.Replay(recordings_[{trains, next_, stages_done_, layout.phase,
                              layout.batch_rows}],
                 calls);
}

void Replica::RunTraining(const graph::SumListener* listener) {
  if (!device_.SharesHostMemory()) listener = nullptr;
  const graph::Memory memory = MemoryOf(batches_[next_]);
  const bool alone = layout_.held.count == layout_.lanes;
  Run(/*trains=*/true, layout_, [&] {
    if (alone) return training_->RunRows(memory, layout_, listener);
    training_->RunStage(stages_done_, memory, layout_, listener);
  });
  if (!alone) stages_done_ = (stages_done_ + 1) % programs_.training.stages();
  if (!awaits_statistics()) EndBatch();
}

void Replica::EndBatch() {
  const Batch& batch = batches_[next_];
  outputs_.Download(batch.rows * programs_.output_width);
  if (programs_.terms > 0) {
    terms_.Download(batch.rows * programs_.terms);
  } else {
    losses_.Download(batch.rows * programs_.labels);
  }
  if (programs_.masked) counted_.Download(batch.rows * programs_.labels);
  next_ ^= 1;
}

absl::StatusOr<Scores> Replica::Finish() {
  ABSL_RETURN_IF_ERROR(device_.Wait());
  const Batch& batch = batches_[next_ ^ 1];
  const int64_t width = programs_.output_width;
  return Scores{
      .width = width,
      .outputs = outputs_.host().first(batch.rows * width),
      .labels = batch.labels.host().first(batch.rows * programs_.labels),
      .losses = losses_.host().first(batch.rows * programs_.labels),
      .weights = batch.weights.host().subspan(0, batch.rows * programs_.labels),
      .label_width = programs_.labels,
      .places = programs_.places,
      .counted = counted_.host().subspan(0, batch.rows * programs_.labels),
      .terms = terms_.host().first(batch.rows * programs_.terms)};
}

void Replica::CollectLists() {
  if (!std::exchange(has_lists_, true)) tables_.Collect(layout_);
}

absl::StatusOr<absl::Span<float>> Replica::ReadGradients() {
  CollectLists();
  gradients_.Download(gradients_.size());
  ABSL_RETURN_IF_ERROR(device_.Wait());
  return gradients_.host();
}

void Replica::SetGradient() {
  gradients_.Upload(programs_.training.sum_floats);
}

void Replica::Update(int64_t step, double factor) {
  CHECK(!awaits_statistics());
  std::ranges::copy(options_.step.optimizer->Rates(step, factor),
                    rates_.host().begin());
  rates_.Upload(rates_.size());
  CollectLists();
  tables_.Update([&] {
    // It reads no rows, so either batch's arrays will do.
    device_.Replay(update_recording_,
                   [&] { training_->RunAfter(MemoryOf(batches_[0])); });
  });
}

absl::StatusOr<double> Replica::Penalty(bool of_average) {
  if (programs_.penalty.after.empty()) return 0.0;
  graph::Memory memory = MemoryOf(batches_[0]);
  std::array<float*, StepPrograms::kArrayCount> arrays = {};
  std::copy_n(memory.arrays.begin(), arrays.size(), arrays.begin());
  const std::optional<Optimizer>& optimizer = options_.step.optimizer;
  if (of_average && optimizer && optimizer->average) {
    arrays[StepPrograms::kWeights] =
        slots_.on_device() + optimizer->average_slot() * weights_.size();
  }
  memory.arrays = arrays;
  penalizing_.RunAfter(memory);
  penalty_.Download(1);
  ABSL_RETURN_IF_ERROR(device_.Wait());
  return penalty_.host()[0];
}

absl::Status Replica::EditWeights(
    absl::FunctionRef<void(absl::Span<float>)> edit) {
  ABSL_RETURN_IF_ERROR(ReadWeights().status());
  edit(weights_.host());
  weights_.Upload(weights_.size());
  if (options_.step.optimizer->average) {
    ABSL_RETURN_IF_ERROR(ReadSlots().status());
    edit(slots_.host().last(weights_.size()));
    slots_.Upload(slots_.size());
  }
  return device_.Wait();
}

absl::StatusOr<absl::Span<const float>> Replica::ReadWeights() {
  weights_.Download(weights_.size());
  ABSL_RETURN_IF_ERROR(device_.Wait());
  return weights_.host();
}

absl::StatusOr<absl::Span<const float>> Replica::ReadSlots() {
  slots_.Download(slots_.size());
  ABSL_RETURN_IF_ERROR(device_.Wait());
  return slots_.host();
}

absl::StatusOr<absl::Span<const float>> Replica::ReadAverage() {
  const Optimizer& optimizer = *options_.step.optimizer;
  if (!optimizer.average) return absl::Span<const float>();
  ABSL_ASSIGN_OR_RETURN(const auto slots, ReadSlots());
  return optimizer.AverageIn(slots);
}

}  // namespace lockstep
