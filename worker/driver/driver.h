// Runs a worker's Core against a Machine and a Transport: it feeds the core its
// events and the time, carries out the effects, and does the work. It decides
// nothing itself. The daemon and the simulator share it, so the simulator tests
// the same code that runs in a cluster.
#pragma once

#include <memory>

#include "absl/time/time.h"
#include "proto/worker.pb.h"
#include "worker/core/core.h"
#include "worker/driver/machine.h"

namespace lockstep::worker {

// Its owner's loop is: hand over a message if there is one, else call DoWork()
// if HasWork(), else wait for a message. Not thread-safe.
class Driver {
 public:
  // `machine` and `transport` must outlive the driver.
  Driver(CoreOptions options, Machine& machine, Transport& transport);
  Driver(const Driver&) = delete;
  Driver& operator=(const Driver&) = delete;

  void Handle(Incoming message);
  // The stream to the coordinator has ended.
  void Disconnect();

  bool HasWork() const { return core_.HasWork(); }
  // Does the next piece of work, if there is any. That may take long.
  void DoWork();

  const Core& core() const { return core_; }

 private:
  void CarryOut(Effects effects);
  // Sends the gradient from that weight on, and handles what has arrived.
  void KeepSumsMoving(int64_t first_weight);

  WorkResult Do(const StartPlanner& work);
  WorkResult Do(const ScanFiles& work);
  WorkResult Do(const MergeResults& work);
  WorkResult Do(const LoadRows& work);
  WorkResult Do(const CreateTrainer& work);
  WorkResult Do(const ComputeBatch& work);
  WorkResult Do(const ApplyGradients& work);

  Machine& machine_;
  Transport& transport_;

  // What holds files open. Each is used by those declared after it.
  std::unique_ptr<Scanner> scanner_;
  std::unique_ptr<Planner> planner_;
  std::unique_ptr<LaneRows> rows_;
  Core core_;
};

}  // namespace lockstep::worker
