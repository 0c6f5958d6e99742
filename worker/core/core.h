// A worker's side of the protocol in proto/worker.proto. Start here to read the
// worker.
//
// The Core only decides. Events and the time go in, and Effects (effects.h) and
// Work (work.h) come out. It has no clock, file, socket or thread, so the same
// events always give the same behaviour, and the simulator can run it through
// any faults. worker/driver/driver.h carries out what it asks for.
//
// The Core moves between the phases in phases.h, and passes each event to the
// part that it concerns:
//
//   held_run.h         what it keeps from one generation to the next
//   first_pass.h       leading or helping with the first pass over the data
//   incoming_state.h   receiving the state to start from
//   step_loop.h        training, with all_reduce.h and checkpoint_sender.h
//   failure.h          telling the coordinator what went wrong
//
// The boundary with the Trainer: computing a batch reads rows and takes long,
// so it is Work. But the core does call the trainer directly to reach its
// gradient and its state, and to end a complete round when it is halted. Those
// calls are arithmetic and copies between host and device memory. Making events
// of them would only add copies of the weights.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "common/protocol/file_pieces.h"
#include "proto/worker.pb.h"
#include "worker/core/effects.h"
#include "worker/core/failure.h"
#include "worker/core/held_run.h"
#include "worker/core/phases.h"
#include "worker/core/work.h"

namespace lockstep::worker {

struct CoreOptions {
  std::string name;
  // It refuses lanes that need more memory than this.
  int64_t memory_bytes = INT64_MAX;
  int memory_shares = 1;  // How many workers share it.
  // How many tasks of a first pass the machine can do at once.
  int max_scan_tasks = 1;
  FilePacing files;
};

// Carry out each call's Effects before the next call. Errors never come back to
// the caller: they become Failure messages. Not thread-safe.
class Core {
 public:
  explicit Core(CoreOptions options);
  Core(const Core&) = delete;
  Core& operator=(const Core&) = delete;

  // A message that is late, repeated or out of place does no harm.
  [[nodiscard]] Effects Handle(const v1::CoordinatorMessage& message,
                               absl::Time now);
  [[nodiscard]] Effects Handle(v1::PeerMessage message, absl::Time now);
  // The stream to the coordinator has ended. The worker stops, but keeps its
  // state for when it has attached again.
  [[nodiscard]] Effects Disconnect();

  // The caller asks for work when it has no message to hand over, so that a
  // Halt never waits behind work that it would make pointless. Between
  // TakeWork() and FinishWork(), only the two events below may be handled and,
  // during ComputeBatch, the messages that CanInterrupt() it.
  bool HasWork() const;
  [[nodiscard]] Work TakeWork(absl::Time now);
  [[nodiscard]] Effects FinishWork(WorkResult result, absl::Time now);

  [[nodiscard]] Effects Handle(TextEncoded event);
  // Each call sends at most one chunk, which is then on its way while the next
  // is copied. Repeat the event until the effects have no messages.
  [[nodiscard]] Effects Handle(GradientsReady event);

  // Whether a message may be handled between the kernels of a step, so that
  // sums and checkpoints move on meanwhile. Any from a peer may.
  static bool CanInterrupt(const v1::CoordinatorMessage& message) {
    return message.has_sum() || message.has_taken();
  }

  // The lineage of the run that it holds, or 0.
  uint64_t lineage() const { return run_.order().lineage(); }
  uint64_t generation() const { return generation_; }
  // Null unless it is training.
  const Trainer* trainer() const;

 private:
  // Messages from the coordinator.
  void Halt(uint64_t generation, const v1::Halt& halt, Effects& effects);
  absl::Status Obey(const v1::CoordinatorMessage& message, absl::Time now,
                    Effects& effects);
  void JoinFirstPass(const v1::PlanOrder& order, Effects& effects);
  absl::Status TakeLanes(const v1::TrainOrder& order, Backlog backlog,
                         absl::Time now, Effects& effects);
  // Returns whether the order's lanes fit in memory, and else says so and
  // stops.
  absl::StatusOr<bool> CheckMemory(Effects& effects);
  absl::Status TakePiece(const v1::FilePiece& piece, Effects& effects);
  absl::Status TakePeerMessage(v1::PeerMessage message, absl::Time now,
                               Effects& effects);
  // Handles again what came too soon for the phase before.
  absl::Status TakeBacklog(const std::vector<v1::PeerMessage>& messages,
                           absl::Time now, Effects& effects);
  void LoadRowsNext();

  // Results of work.
  void Finish(const PlannerStarted& result, absl::Time now, Effects& effects);
  void Finish(FilesScanned& result, absl::Time now, Effects& effects);
  void Finish(const ResultsMerged& result, absl::Time now, Effects& effects);
  void Finish(const RowsLoaded& result, absl::Time now, Effects& effects);
  void Finish(TrainerCreated& result, absl::Time now, Effects& effects);
  void Finish(const BatchComputed& result, absl::Time now, Effects& effects);
  void Finish(const GradientsApplied& result, absl::Time now, Effects& effects);
  void Finish(WorkCancelled /*result*/, absl::Time /*now*/,
              Effects& /*effects*/) {}

  // Goes to Idle, and keeps the newest training state.
  void Stop(Effects& effects);
  // Goes to Idle, and keeps nothing.
  void Forget(Effects& effects);
  // Unless `status` is OK, these report it and go to Idle.
  void FailOn(const absl::Status& status, Effects& effects);
  void FailFirstPassOn(const absl::Status& status, Effects& effects);

  // Puts the current generation on every message.
  Effects Stamped(Effects effects) const;

  const CoreOptions options_;
  uint64_t generation_ = 0;
  HeldRun run_;
  Phase phase_;  // It refers to the order in `run_`.
  bool working_ = false;
  // A failure during work waits for its end, since it destroys the trainer.
  absl::Status failure_during_work_;
};

}  // namespace lockstep::worker
