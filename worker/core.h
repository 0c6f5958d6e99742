#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "proto/worker.pb.h"
#include "worker/trainer.h"

namespace lockstep::worker {

// The machine that a worker runs on: its files and its device. A call may take
// long, and returns Cancelled if a newer order is waiting.
class Host {
 public:
  virtual ~Host() = default;

  virtual absl::StatusOr<v1::Plan> Plan(const v1::JobSpec& job) = 0;
  virtual absl::StatusOr<std::vector<LaneRows>> Load(const v1::JobSpec& job,
                                                     const v1::Plan& plan,
                                                     LaneRange held) = 0;

  // Replaces the device that it returned before, which must be unused by now.
  virtual absl::StatusOr<Device*> NewDevice() = 0;
};

// Messages for the coordinator, in order.
using Replies = std::vector<v1::WorkerMessage>;

// A worker's side of the protocol. Uses no clock or network, and reaches files
// only through `host`. Not thread-safe.
class Core {
 public:
  Core(std::string name, Host& host) : name_(std::move(name)), host_(host) {}

  [[nodiscard]] Replies Handle(const v1::CoordinatorMessage& message);

  // Whether Work() would do anything. If not, wait for a message.
  bool HasWork() const;
  // Does the next piece: the planning, the loading, or one batch.
  [[nodiscard]] Replies Work(absl::Time now);

  // Drops the current order, as when the coordinator is gone.
  void Stop();

 private:
  enum class Phase {
    kIdle,
    kPlanning,
    kLoading,
    kComputing,
    kAwaitingSum,
    kAbsorbing
  };

  absl::Status DoWork(absl::Time now, Replies& replies);
  absl::Status Load();
  void SendPart(Replies& replies);
  absl::Status TakeSum(const v1::SumChunk& sum);
  absl::Status EndRound(absl::Time now, Replies& replies);
  absl::Status Deliver(Replies& replies);
  void Fail(const absl::Status& status, Replies& replies);
  v1::WorkerMessage& Reply(Replies& replies) const;
  bool leads() const { return order_.train().first_lane() == 0; }

  const std::string name_;
  Host& host_;
  v1::CoordinatorMessage order_;
  Phase phase_ = Phase::kIdle;
  std::unique_ptr<Trainer> trainer_;
  int64_t round_ = 0;
  std::vector<bool> chunks_missing_;
  absl::Time round_start_ = absl::InfinitePast();
  absl::Time next_progress_ = absl::InfinitePast();
};

}  // namespace lockstep::worker
