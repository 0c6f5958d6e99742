// The training step on one worker: forward pass, loss, backward pass and
// optimizer update. common/train feeds it batches and sums its gradients with
// those of other workers. common/predict uses only its forward pass.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <tuple>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "common/base/batch_slots.h"
#include "common/kernels/buffer.h"
#include "common/nn/network.h"
#include "common/nn/optimizer.h"

namespace lockstep {

// What the network made of a batch, in host memory.
struct Scores {
  int64_t width = 1;
  absl::Span<const float> outputs;  // [rows, width]
  absl::Span<const float> labels;
  absl::Span<const float> losses;
  absl::Span<const float> weights;  // Of the losses. Empty if all are 1.
};

// One copy of a model on a device: its weights, its optimizer's slots and all
// the memory that a step needs. A step goes:
//
//   fill NextBatch(); Stage(rows);
//   ForwardBackward(layout);       // Or Evaluate().
//   fill NextBatch(); Stage();   // Optional: overlaps with the step on a GPU.
//   Finish();
//   ...add the other lanes to ReadGradients(), then SetGradient()...
//   Update();
//
// With all lanes held there is nothing to add, and Update() may come straight
// after ForwardBackward(). The device must outlive the replica.
class Replica {
 public:
  struct Options {
    Loss loss;
    int64_t max_rows = 1;
    std::optional<Optimizer> optimizer;  // Without one, only Evaluate() works.
    LaneRange held;
    bool weighted = false;
  };

  // `network` has at least one parameter. Fails if memory runs out.
  static absl::StatusOr<std::unique_ptr<Replica>> Create(
      Device& device, Network network, absl::Span<const float> weights,
      const Options& options);

  const Network& network() const { return network_; }
  const std::vector<LaneRange>& subtrees() const { return subtrees_; }

  // Two batches take turns, and this is the one that the next step will use.
  BatchSlots NextBatch();
  // Starts copying its first `rows` rows to the device.
  void Stage(int64_t rows);

  // Each starts a step on the staged batch. The gradient is of the mean loss
  // over layout.batch_rows, and `layout` must hold Options::held.
  void Evaluate();
  // Only a device that shares the host's memory calls the listener, which may
  // then read that part of gradients().
  void ForwardBackward(const LaneLayout& layout,
                       const GradientListener* listener = nullptr);

  // Waits for the step. The result lasts until the next one starts.
  absl::StatusOr<Scores> Finish();

  // One partial gradient for each of subtrees(), back to back.
  absl::StatusOr<absl::Span<float>> ReadGradients();
  absl::Span<float> gradients() const { return gradients_.host(); }
  // Takes the whole gradient from the start of what ReadGradients() returned.
  void SetGradient();
  // Steps count from 1. A schedule's `factor` scales the learning rate.
  void Update(int64_t step, double factor = 1);
  // What the regularizers added to the loss before that update.
  double penalty() const { return penalty_; }

  // The results last until the next Update().
  absl::StatusOr<absl::Span<const float>> ReadWeights();
  absl::StatusOr<absl::Span<const float>> ReadSlots();
  // Takes what ReadSlots() gave for the same network and optimizer.
  absl::Status SetSlots(absl::Span<const float> slots);

 private:
  struct Batch {
    Mirror<float> features;
    Mirror<float> labels;
    Mirror<uint64_t> row_keys;
    Mirror<float> weights;
    int64_t rows = 0;
  };

  Replica(Device& device, Network network, const Options& options);
  void Run(const StepContext& step);

  Device& device_;
  Network network_;
  const Options options_;
  const int64_t labels_;  // In a row.
  const bool regularizes_or_clips_;
  const std::vector<LaneRange> subtrees_;
  Mirror<float> weights_;
  Mirror<float> gradients_;
  Mirror<float> slots_;
  Mirror<float> outputs_;
  Mirror<float> losses_;
  Buffer<float> output_gradients_;
  Batch batches_[2];
  int next_ = 0;
  double penalty_ = 0;
  // By batch, rows, and the layout's phase and batch rows (zero to evaluate).
  std::map<std::tuple<int, int64_t, int, int64_t>, std::unique_ptr<Recording>>
      recordings_;
};

}  // namespace lockstep
