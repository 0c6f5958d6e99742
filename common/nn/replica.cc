#include "common/nn/replica.h"

#include <algorithm>
#include <utility>

#include "absl/memory/memory.h"
#include "absl/status/status_macros.h"
#include "common/nn/regularization.h"
#include "glog/logging.h"

namespace lockstep {

absl::StatusOr<std::unique_ptr<Replica>> Replica::Create(
    Device& device, Network network, absl::Span<const float> weights,
    const Options& options) {
  CHECK_GT(network.weight_count(), 0);
  CHECK_EQ(network.weight_count(), weights.size());
  auto replica =
      absl::WrapUnique(new Replica(device, std::move(network), options));
  ABSL_RETURN_IF_ERROR(replica->network_.Reserve(
      device, options.max_rows, options.optimizer ? options.held.count : 0));
  ABSL_RETURN_IF_ERROR(device.Wait());
  std::ranges::copy(weights, replica->weights_.host().begin());
  replica->weights_.Upload(weights.size());
  ABSL_RETURN_IF_ERROR(device.Wait());
  return replica;
}

Replica::Replica(Device& device, Network network, const Options& options)
    : device_(device),
      network_(std::move(network)),
      options_(options),
      labels_(options.loss.kind == Loss::kCrossEntropy
                  ? 1
                  : network_.output_width()),
      regularizes_or_clips_(
          options.optimizer &&
          NeedsRegularizeAndClip(network_.parameters(), *options.optimizer)),
      subtrees_(Subtrees(options.held)),
      weights_(device, network_.weight_count()),
      outputs_(device, options.max_rows * network_.output_width()),
      losses_(device, options.max_rows * labels_) {
  const int64_t rows = options.max_rows;
  for (Batch& batch : batches_) {
    batch = {{device, rows * network_.input_width()},
             {device, rows * labels_},
             {device, rows}};
    if (options.weighted) batch.weights = {device, rows * labels_};
  }

  if (!options.optimizer) return;
  gradients_ = {device, std::ssize(subtrees_) * weights_.size()};
  slots_ = {device, options.optimizer->RuleFor(1).slots() * weights_.size()};
  output_gradients_ = {device, outputs_.size()};
}

BatchSlots Replica::NextBatch() {
  const Batch& batch = batches_[next_];
  return {batch.features.host(), batch.labels.host(), batch.row_keys.host(),
          batch.weights.host(), network_.packed()};
}

void Replica::Stage(int64_t rows) {
  CHECK_LE(rows, options_.max_rows);
  Batch& batch = batches_[next_];
  batch.rows = rows;
  batch.features.Upload(rows * network_.input_width());
  batch.labels.Upload(rows * labels_);
  if (options_.optimizer) batch.row_keys.Upload(rows);
  if (options_.weighted) batch.weights.Upload(rows * labels_);
}

void Replica::Evaluate() {
  Run({.device = device_, .rows = batches_[next_].rows});
}

void Replica::ForwardBackward(const LaneLayout& layout,
                              const GradientListener* listener) {
  CHECK(options_.optimizer && layout.held == options_.held);
  CHECK_EQ(layout.rows(), batches_[next_].rows);
  Run({.device = device_,
       .rows = layout.rows(),
       .training = true,
       .layout = layout,
       .subtrees = subtrees_,
       .row_keys = batches_[next_].row_keys.on_device(),
       .listener = device_.SharesHostMemory() ? listener : nullptr});
}

void Replica::Run(const StepContext& step) {
  const Batch& batch = batches_[next_];
  const float* const weights = weights_.on_device();
  const float* const x = batch.features.on_device();
  float* const y = outputs_.on_device();
  device_.Replay(
      recordings_[{next_, step.rows, step.layout.phase,
                   step.layout.batch_rows}],
      [&] {
        network_.Forward(step, weights, x, y);
        LossArgs loss = {.loss = options_.loss,
                         .rows = step.rows * labels_,
                         .width = network_.output_width() / labels_,
                         .outputs = y,
                         .labels = batch.labels.on_device(),
                         .losses = losses_.on_device()};
        if (step.training) {
          loss.scale =
              1.0F / static_cast<float>(step.layout.batch_rows * labels_);
          loss.activation_gradient = {network_.OutputActivation(), y};
          loss.gradients = output_gradients_.data();
          if (options_.weighted) loss.weights = batch.weights.on_device();
        }
        device_.ComputeLoss(loss);
        if (step.training) {
          network_.Backward(step, weights, x, y, loss.gradients,
                            gradients_.on_device());
        }
      });
  outputs_.Download(step.rows * network_.output_width());
  losses_.Download(step.rows * labels_);
  next_ ^= 1;
}

absl::StatusOr<Scores> Replica::Finish() {
  ABSL_RETURN_IF_ERROR(device_.Wait());
  const Batch& batch = batches_[next_ ^ 1];
  const int64_t width = network_.output_width();
  return Scores{
      .width = width,
      .outputs = outputs_.host().first(batch.rows * width),
      .labels = batch.labels.host().first(batch.rows * labels_),
      .losses = losses_.host().first(batch.rows * labels_),
      .weights = batch.weights.host().subspan(0, batch.rows * labels_)};
}

absl::StatusOr<absl::Span<float>> Replica::ReadGradients() {
  gradients_.Download(gradients_.size());
  ABSL_RETURN_IF_ERROR(device_.Wait());
  return gradients_.host();
}

void Replica::SetGradient() { gradients_.Upload(weights_.size()); }

void Replica::Update(int64_t step, double factor) {
  const Optimizer& optimizer = *options_.optimizer;
  if (regularizes_or_clips_) {
    const int64_t count = weights_.size();
    gradients_.Download(count);
    weights_.Download(count);
    // The device keeps its failure for the next call that can report it.
    if (!device_.Wait().ok()) return;
    penalty_ = RegularizationLoss(network_.parameters(), weights_.host());
    RegularizeAndClip(network_.parameters(), optimizer,
                      optimizer.learning_rate() * factor, weights_.host(),
                      gradients_.host().first(count));
    gradients_.Upload(count);
    weights_.Upload(count);
  }
  device_.Update({.rule = optimizer.RuleFor(step, factor),
                  .count = weights_.size(),
                  .gradients = gradients_.on_device(),
                  .weights = weights_.on_device(),
                  .slots = slots_.on_device()});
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

absl::Status Replica::SetSlots(absl::Span<const float> slots) {
  if (std::ssize(slots) != slots_.size()) {
    return absl::InvalidArgumentError(
        "the optimizer's slots do not fit the network");
  }
  std::ranges::copy(slots, slots_.host().begin());
  slots_.Upload(slots_.size());
  return device_.Wait();
}

}  // namespace lockstep
