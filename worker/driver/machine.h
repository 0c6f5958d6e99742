// All that a worker needs from the world, as interfaces for the Driver. The
// daemon implements them with real files, devices and streams, and the
// simulator (tests/simulation) with memory.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "absl/types/span.h"
#include "common/data/loader/lane_rows.h"
#include "common/kernels/device.h"
#include "common/plan/planner.h"
#include "common/protocol/incoming.h"
#include "proto/worker.pb.h"
#include "worker/core/effects.h"

namespace lockstep::worker {

// One job's files, for the first pass. A call may take long, and may return
// Cancelled if a Halt is waiting or the coordinator is gone.
class Scanner {
 public:
  virtual ~Scanner() = default;

  // The scanner must outlive the planner.
  virtual absl::StatusOr<std::unique_ptr<Planner>> NewPlanner() = 0;
  // Returns a result for each task.
  virtual absl::StatusOr<std::vector<v1::ScanResult>> Scan(
      absl::Span<const v1::ScanTask> tasks) = 0;
};

// The machine that a worker runs on: its clock, files and device.
class Machine {
 public:
  virtual ~Machine() = default;

  // Never goes back.
  virtual absl::Time Now() = 0;

  virtual std::unique_ptr<Scanner> NewScanner(const v1::PlanOrder& order) = 0;

  // Attaches them from the coordinator's file. It is InvalidArgument if that
  // is damaged, and may be Cancelled as for a Scanner.
  virtual absl::Status FetchVocabularies(const v1::StoredFile& file,
                                         v1::Encoding& encoding) = 0;

  // Opens the rows of the order's lanes. It may take long, and may return
  // Cancelled as a Scanner does. While it encodes text, it calls `progress`, if
  // that is set, with the share that is done.
  virtual absl::StatusOr<std::unique_ptr<LaneRows>> OpenRows(
      const v1::TrainOrder& order,
      const std::function<void(double)>& progress) = 0;
  // Releases what OpenRows() has cached for its next call.
  virtual void DropCaches() = 0;

  // Replaces the device that it returned before, which must be unused by now.
  virtual absl::StatusOr<Device*> NewDevice() = 0;

  // Tests `part`, and tells the coordinator if it is broken.
  virtual void Examine(MachinePart part) = 0;
};

// The streams to the coordinator and to other workers. A message starts on its
// way at once, so that it travels while the worker computes. No call waits for
// the network, or calls back into the Driver.
class Transport {
 public:
  virtual ~Transport() = default;

  virtual void ToCoordinator(v1::WorkerMessage message) = 0;
  virtual void ToPeer(Effects::PeerEnvelope envelope) = 0;
  virtual void HangUpOnPeers() = 0;

  // Returns a message that has arrived and that may be handled in the middle of
  // a step (see Core::CanInterrupt), if there is one.
  virtual std::optional<Incoming> Poll() = 0;
};

}  // namespace lockstep::worker
