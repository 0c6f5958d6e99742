// The training step on one worker: forward pass, loss, backward pass and
// optimizer update. common/train feeds it batches and sums its gradients with
// those of other workers. common/predict uses only its forward pass.
#pragma once

#include <cstdint>
#include <limits>
#include <map>
#include <memory>
#include <optional>
#include <tuple>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "common/base/batch_slots.h"
#include "common/graph/executor.h"
#include "common/kernels/buffer.h"
#include "common/nn/scores.h"
#include "common/nn/step_programs.h"
#include "common/nn/table_steps.h"

namespace lockstep {

// One copy of a model on a device, with all the memory that a step needs. A
// step goes:
//
//   fill NextBatch(); Stage(rows);
//   ForwardBackward(layout);     // Or Evaluate().
//   while (awaits_statistics()) {
//     ...add the other lanes to ReadStatistics()...
//     Resume();
//   }
//   fill NextBatch(); Stage();   // Optional: overlaps with the step on a GPU.
//   Finish();
//   ...add the other lanes to ReadGradients(), then SetGradient()...
//   Update();
//
// With all lanes held there is nothing to add, and Update() may come straight
// after ForwardBackward(). Only Update() changes the weights and the slots. The
// device must outlive the replica.
class Replica {
 public:
  struct Options {
    StepOptions step;
    int64_t max_rows = 1;
    LaneRange held;
    // Rows go a chunk at a time if their activations would take more than this,
    // or more than a GPU has left.
    int64_t workspace_bytes = std::numeric_limits<int64_t>::max();
  };

  // In the host's memory. The CPU works on them where they are, and any other
  // device has a copy. Without an optimizer they are only read.
  struct State {
    absl::Span<float> weights;
    absl::Span<float> slots;  // Optimizer::slots for each weight.
    // If it is null, the two must outlive the replica.
    std::shared_ptr<const void> owner;
  };

  // Fails if memory runs out.
  static absl::StatusOr<std::unique_ptr<Replica>> Create(
      Device& device, const ModelGraph& model, const State& state,
      const Options& options);

  const StepPrograms& programs() const { return programs_; }
  // Only a replica that trains has one.
  const Optimizer& optimizer() const { return *options_.step.optimizer; }
  graph::Chunks chunks() const { return chunks_; }
  const std::vector<LaneRange>& subtrees() const { return subtrees_; }

  // Two batches take turns, and this is the one that the next step will use.
  BatchSlots NextBatch();
  // Starts copying its first `rows` rows to the device.
  void Stage(int64_t rows);

  // Each starts a step on the staged batch. The gradient is of the mean loss
  // over layout.batch_rows, and `layout` must hold Options::held. Evaluation
  // needs one only for a loss that reads the other rows of a lane.
  void Evaluate(LaneLayout layout = {});
  // The listener may read that part of gradients(). It is called only on a
  // device that shares the host's memory, and only if the rows go all at once.
  void ForwardBackward(const LaneLayout& layout,
                       const graph::SumListener* listener = nullptr);
  bool calls_listener() const {
    return device_.SharesHostMemory() && chunks_.rows >= options_.max_rows;
  }

  // Whether the step has stopped at an exchange, because its rows need sums
  // over lanes that others hold.
  bool awaits_statistics() const { return stages_done_ > 0; }
  // How many of the training program's stages it has then run.
  int stages_done() const { return stages_done_; }
  // That exchange's lane sums for each of subtrees(), back to back.
  absl::StatusOr<absl::Span<float>> ReadStatistics();
  // Takes the totals from the start of what ReadStatistics() returned, and goes
  // on to the next exchange or to the end of the backward pass.
  void Resume(const graph::SumListener* listener = nullptr);

  // Waits for the step. The result lasts until the next one starts.
  absl::StatusOr<Scores> Finish();

  // The step's other lane sums for each of subtrees(), back to back. They are
  // gradients, in a layout that every replica of the model shares.
  absl::StatusOr<absl::Span<float>> ReadGradients();
  absl::Span<float> gradients() const { return gradients_.host(); }
  // The gradients of the sparse tables over one of subtrees(), once
  // ReadGradients() has been called.
  absl::Span<RowList> lists(size_t subtree) { return tables_.lists(subtree); }
  // Takes the totals from the start of what ReadGradients() returned, and from
  // lists(0).
  void SetGradient();
  // Ends the step of the last ForwardBackward(). Steps count from 1. A
  // schedule's `factor` scales the learning rate.
  void Update(int64_t step, double factor = 1);

  // What the regularizers add to the loss, for the weights as they are now or
  // for their average, if there is one. It uses the step's memory, so do not
  // call it between ForwardBackward() and Update().
  absl::StatusOr<double> Penalty(bool of_average = false);

  // Lets `edit` change the weights, and then their average if there is one.
  absl::Status EditWeights(absl::FunctionRef<void(absl::Span<float>)> edit);

  // These bring that part of the State up to date, and return it.
  absl::StatusOr<absl::Span<const float>> ReadWeights();
  absl::StatusOr<absl::Span<const float>> ReadSlots();
  // The weights' moving average, or nothing if the optimizer keeps none.
  absl::StatusOr<absl::Span<const float>> ReadAverage();

 private:
  struct Batch {
    Mirror<float> features;
    Mirror<float> labels;
    Mirror<uint64_t> row_keys;
    Mirror<float> weights;
    int64_t rows = 0;
    std::vector<float*> arrays;
  };

  Replica(Device& device, StepPrograms programs, const State& state,
          const Options& options);
  void AllocateWorkspace();
  graph::Memory MemoryOf(const Batch& batch) const;
  // Makes the calls, or replays them if their sizes are always the same.
  void Run(bool trains, const LaneLayout& layout,
           absl::FunctionRef<void()> calls);
  void RunTraining(const graph::SumListener* listener);
  // Starts copying the scores to the host, and gives the other batch its turn.
  void EndBatch();
  void CollectLists();

  Device& device_;
  const StepPrograms programs_;
  const Options options_;
  const std::vector<LaneRange> subtrees_;
  const std::shared_ptr<const void> state_owner_;
  Mirror<float> weights_;
  Mirror<float> gradients_;
  std::vector<Mirror<float>> statistics_;  // For each exchange.
  std::vector<float*> statistics_on_device_;
  Mirror<float> slots_;
  Mirror<float> outputs_;
  Mirror<float> losses_;
  Mirror<float> counted_;
  Mirror<float> terms_;
  Mirror<float> loss_scale_;
  Mirror<float> rates_;
  Mirror<float> penalty_;
  TableSteps tables_;
  Batch batches_[2];
  int next_ = 0;
  LaneLayout layout_;  // Of the last ForwardBackward().
  int stages_done_ = 0;
  bool has_lists_ = false;  // Of that step.
  graph::Chunks chunks_;
  Buffer<float> workspace_;
  std::optional<graph::Executor> evaluation_;
  std::optional<graph::Executor> training_;
  graph::Executor penalizing_;
  // By whether it trains, its batch and stage, and the layout's phase and rows.
  std::map<std::tuple<bool, int, int, int, int64_t>, std::unique_ptr<Recording>>
      recordings_;
  std::unique_ptr<Recording> update_recording_;
};

}  // namespace lockstep
