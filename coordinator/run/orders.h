// Builds the messages that the coordinator sends to a run's workers.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/types/span.h"
#include "common/base/lanes.h"
#include "coordinator/run/next_generation.h"
#include "coordinator/state/effects.h"
#include "coordinator/state/run_table.h"
#include "coordinator/state/worker_table.h"

namespace lockstep::coordinator {

// The part of a TrainOrder that is the same for all members. The run must have
// its plan.
v1::TrainOrder CommonTrainOrder(const StoredRun& run);

// Appends messages of one generation to `out`, which must outlive it. Lists of
// members are in the order of rank.
class Orders {
 public:
  using Workers = absl::Span<Worker* const>;

  Orders(uint64_t generation, std::vector<Effects::Envelope>& out)
      : generation_(generation), out_(out) {}

  void Halt(Workers members, const StoredRun& run);
  // Has the workers drop their state, and notes that they hold none.
  void Forget(Workers workers);

  void Save(Worker* holder);
  void Saved(Worker* leader);

  void Plan(Workers members, const StoredRun& run);
  // Passes a first-pass message from the leader to a helper, or back.
  void Relay(Workers members, const Worker& from, v1::Relayed message);

  // Tells each member its lanes and where its state comes from, and notes that
  // it now holds the run's. Returns those that must be sent the file.
  std::vector<WorkerId> Train(Workers members,
                              absl::Span<const LaneRange> lanes,
                              const NextGeneration::Train& step,
                              v1::TrainOrder common);
  void Sum(Workers members, v1::SumChunk sum);

 private:
  void Send(Workers workers, v1::CoordinatorMessage message);

  const uint64_t generation_;
  std::vector<Effects::Envelope>& out_;
};

}  // namespace lockstep::coordinator
