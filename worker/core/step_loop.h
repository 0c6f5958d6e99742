// The training loop of one worker in one generation, as a state machine. Each
// round, which is a step or a whole validation, goes through these stages:
//
//   Computing --> AwaitingTotals --> Applying --> [AwaitingDisk]
//     |  ^                                          --> Computing or Finished
//     v  |
//   AwaitingStatistics
//
// A step with batch normalization goes through AwaitingStatistics once for each
// of its exchanges. A worker that holds all lanes skips that and
// AwaitingTotals. The loop is Finished after the job's last epoch, or when
// early stopping fires (common/train/early_stopping.h).
//
// A large checkpoint is cut from the state while the next round is computed,
// and only Applying waits for its end. But a worker that holds all lanes
// changes its state as it computes, and one that takes no messages during a
// step would send nothing. Those wait first, in the stage Saving.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <variant>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "common/train/trainer.h"
#include "proto/worker.pb.h"
#include "worker/core/all_reduce.h"
#include "worker/core/checkpoint_sender.h"
#include "worker/core/effects.h"
#include "worker/core/pace_meter.h"
#include "worker/core/work.h"

namespace lockstep::worker {

// Describes `state` to a coordinator that has its first `known_epochs` epochs.
v1::Report ReportOf(const StateView& state, int64_t known_epochs);

// The Core owns it while training. After any error it must be destroyed.
class StepLoop {
 public:
  // `order` must outlive the loop.
  StepLoop(const v1::TrainOrder& order, std::unique_ptr<Trainer> trainer,
           int64_t known_epochs, FilePacing files, absl::Time now);

  const Trainer& trainer() const { return *trainer_; }

  bool HasWork() const;
  // Returns ComputeBatch or ApplyGradients. Requires HasWork().
  Work TakeWork(absl::Time now);

  // What comes of that work.
  // Sends one more chunk of the gradient, and returns whether there was one.
  absl::StatusOr<bool> OnGradientsReady(int64_t first_weight, Effects& effects);
  absl::Status OnBatchComputed(const BatchComputed& batch, absl::Time now,
                               Effects& effects);
  absl::Status OnGradientsApplied(absl::Time now, Effects& effects);

  // The messages of this generation, which may come in any stage.
  absl::Status OnTotal(const v1::SumChunk& total, absl::Time now);
  absl::Status OnPeerMessage(v1::PeerMessage message, absl::Time now,
                             Effects& effects);
  void OnSaveRequested();
  void OnTaken(const v1::Taken& taken, absl::Time now, Effects& effects);
  absl::Status OnSaved(absl::Time now, Effects& effects);

  // Leaves the newest state that this worker can reach without the others in
  // the trainer's TrainingState. The loop must then be destroyed.
  absl::Status Stop();

 private:
  struct Computing {};
  struct AwaitingStatistics {
    absl::Time since;
  };
  struct AwaitingTotals {
    absl::Time since;
  };
  struct Applying {
    absl::Duration round_time;
    // The progress before the round, which shows what the round has ended.
    int64_t steps = 0;
    int64_t epochs = 0;
  };
  // A report is due, but the last checkpoint is not on disk yet.
  struct AwaitingDisk {
    absl::Time since;
  };
  struct Saving {
    absl::Time since;
  };
  struct Finished {};

  // Leaves a stage that waits for sums or for a checkpoint, if it can.
  void GoOnIfComplete(absl::Time now);
  void BeginApplying(absl::Time now);
  void SendProgress(absl::Time now, Effects& effects);
  absl::Status SendReport(absl::Time now, Effects& effects);

  const v1::TrainOrder& order_;
  const std::unique_ptr<Trainer> trainer_;
  std::optional<AllReduce> all_reduce_;  // Unless it holds all lanes.
  CheckpointSender checkpoints_;
  PaceMeter pace_;

  std::variant<Computing, AwaitingStatistics, AwaitingTotals, Applying,
               AwaitingDisk, Saving, Finished>
      stage_;
  int64_t reported_epochs_;
  // Unset after an epoch. Its end reads the whole state, which is no part of
  // the next step's time.
  std::optional<absl::Time> round_start_;
  absl::Time next_progress_ = absl::InfinitePast();
};

}  // namespace lockstep::worker
