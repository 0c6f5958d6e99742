// Chooses where one run's gradients are added up, and counts the traffic.
//
// The workers add them among themselves, so that a step costs the coordinator
// nothing. If they cannot, or the options say so, all sums come here as to a
// parameter server. Both routes add in the order of the lane tree, so the
// choice never changes a bit.
#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "common/protocol/reducer.h"
#include "coordinator/state/context.h"
#include "coordinator/state/worker_table.h"

namespace lockstep::coordinator {

class SumRoute {
 public:
  // `options` must outlive it.
  explicit SumRoute(const CoreOptions& options) : options_(options) {}

  // Whether newcomers among these workers should get the state straight from
  // the others. A small one goes through a checkpoint, which needs no such
  // link.
  bool PassesState(absl::Span<const Worker* const> workers,
                   const v1::Plan& plan) const;

  // Chooses the route for a generation, and writes it into `order`. Returns the
  // text of an incident if something new keeps the workers from adding among
  // themselves, and otherwise an empty string.
  std::string Begin(absl::Span<const Worker* const> workers,
                    absl::Span<const LaneRange> held, bool passes_state,
                    v1::TrainOrder& order);

  // Passes `part` to Reducer::Add, and counts the bytes in and out.
  absl::StatusOr<std::optional<v1::SumChunk>> Add(v1::SumChunk part,
                                                  Reducer& reducer);

  // Later generations with both of these workers sum through the coordinator.
  // Returns whether the present generation depends on that link.
  bool NoteUnreachable(WorkerId from, int rank);

  // The present generation has stalled before its first step. An address may
  // lead to the wrong worker, which takes the sums and drops them. So these
  // workers try through the coordinator next.
  void NoteNoFirstStep();

  void Describe(v1::Placement& view) const;

 private:
  // Returns why these workers cannot add among themselves, if they cannot.
  std::string Obstacle(absl::Span<const Worker* const> workers) const;

  const CoreOptions& options_;
  std::set<std::pair<WorkerId, WorkerId>> unreachable_;
  std::set<WorkerId> stalled_;
  std::string obstacle_;

  // These describe the last generation that trained.
  std::vector<WorkerId> by_rank_;
  bool among_workers_ = false;
  bool passes_state_ = false;
  int64_t round_ = 0;
  int64_t round_bytes_ = 0;
  int64_t most_round_bytes_ = 0;
};

}  // namespace lockstep::coordinator
