#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "common/formats/checkpoint_file.h"
#include "common/protocol/file_pieces.h"
#include "common/protocol/protocol.h"
#include "common/train/trainer.h"
#include "proto/worker.pb.h"
#include "worker/core/all_reduce.h"
#include "worker/core/first_pass.h"
#include "worker/core/pace_meter.h"

namespace lockstep::worker {

// The machine that a worker runs on: its files, device and clock. A call may
// take long, and returns Cancelled if a newer order is waiting.
class Host {
 public:
  virtual ~Host() = default;

  virtual std::unique_ptr<Scanner> NewScanner(const v1::PlanOrder& order) = 0;
  virtual absl::StatusOr<std::unique_ptr<LaneRows>> Load(
      const v1::TrainOrder& order) = 0;

  // Replaces the device that it returned before, which must be unused by now.
  virtual absl::StatusOr<Device*> NewDevice() = 0;
  // Only to measure where the time goes.
  virtual absl::Time Now() = 0;
  virtual int64_t memory_limit() const { return INT64_MAX; }
};

// A worker's side of the protocol. Reaches the world only through `host` and
// `outlet`. A late or repeated message does no harm. Not
// thread-safe.
class Core {
 public:
  Core(std::string name, Host& host, Outlet& outlet,
       int64_t file_chunk_bytes = kChunkBytes);
  Core(const Core&) = delete;
  Core& operator=(const Core&) = delete;

  [[nodiscard]] Replies Handle(const v1::CoordinatorMessage& message);
  [[nodiscard]] Replies Handle(const v1::PeerMessage& message);

  // Whether Work() would do anything. If not, wait for a message.
  bool HasWork() const;
  // Does the next piece: the planning, the loading, or part of a round.
  [[nodiscard]] Replies Work(absl::Time now);

  // Stops working but keeps the training state, as when the coordinator is
  // gone.
  void Halt();

  // Of the state that it holds, or 0.
  uint64_t lineage() const { return order_.lineage(); }
  uint64_t generation() const { return generation_; }
  // Null unless it is training.
  const Trainer* trainer() const { return trainer_.get(); }

 private:
  enum class Phase {
    kIdle,
    kHalted,
    kPlanning,
    kReceiving,
    kLoading,
    kComputing,
    kAwaitingSum,
    kAbsorbing,
    kAwaitingDisk
  };

  absl::Status Obey(const v1::CoordinatorMessage& message, Replies& replies);
  absl::Status Exchange(const v1::PeerMessage& message);
  absl::Status AbsorbIfWhole(const absl::Status& exchanged);
  void ReportHalted(Replies& replies);
  absl::Status Accept(const v1::TrainOrder& order);
  absl::Status TakeFile(const v1::FilePiece& piece);
  void Forget();
  void JoinFirstPass(const v1::PlanOrder& order, Replies& replies);

  absl::Status DoWork(absl::Time now, Replies& replies);
  absl::Status Plan(Replies& replies);
  absl::Status Load(Replies& replies);
  absl::Status Compute(absl::Time now);
  absl::Status EndRound(absl::Time now, Replies& replies);
  absl::Status ReportState(Replies& replies);
  void Describe(const StateView& state, v1::Report& report);
  absl::Status SendCheckpoint(const StateView& state,
                              const v1::StateSummary& summary,
                              bool with_history, Replies& replies);

  // Says whose files or machine are at fault.
  absl::Status Signed(const absl::Status& status) const;
  void Fail(const absl::Status& status, Replies& replies);
  v1::WorkerMessage& Reply(Replies& replies) const;
  bool leads() const { return order_.first_lane() == 0; }

  const std::string name_;
  Host& host_;
  Outlet& outlet_;
  const int64_t file_chunk_bytes_;
  const StepHooks hooks_;
  uint64_t generation_ = 0;
  Phase phase_ = Phase::kIdle;
  std::optional<FirstPass> first_pass_;

  // The run that it holds. The trainer has the state and the rows while it
  // exists.
  v1::TrainOrder order_;
  TrainingState state_;
  std::unique_ptr<LaneRows> rows_;
  std::unique_ptr<Trainer> trainer_;

  // Of this generation.
  FileAssembler start_file_;
  std::optional<AllReduce> exchange_;   // While a trainer shares the lanes.
  std::vector<v1::PeerMessage> early_;  // From peers that have loaded sooner.
  PaceMeter pace_;
  absl::Time reading_since_;
  int64_t reported_epochs_ = 0;
  bool save_due_ = false;
  bool save_under_way_ = false;
  absl::Time round_start_ = absl::InfinitePast();
  absl::Time next_progress_ = absl::InfinitePast();
};

}  // namespace lockstep::worker
