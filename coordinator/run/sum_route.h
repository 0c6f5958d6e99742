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

// Chooses whether one run's gradients are summed here or among its workers, and
// does the coordinator's part.
class SumRoute {
 public:
  // Must outlive it.
  explicit SumRoute(const Context& context) : context_(context) {}

  // Starts a generation, and writes the route into its order. Returns a text
  // for the log if it newly has to fall back to the coordinator.
  std::string Begin(absl::Span<const Worker* const> workers,
                    absl::Span<const LaneRange> held, v1::TrainOrder& order);
  void End();

  // As Reducer::Add.
  absl::StatusOr<std::optional<v1::SumChunk>> Add(v1::SumChunk part);

  void NoteUnreachable(WorkerId from, int place);
  // Whether this generation cannot go on. A death also breaks streams, so it
  // first gets a moment to show as what it is.
  bool IsBroken() const;

  void Describe(v1::Placement& view) const;

 private:
  std::string Obstacle(absl::Span<const Worker* const> workers) const;

  const Context& context_;
  std::set<std::pair<WorkerId, WorkerId>> unreachable_;
  std::string obstacle_;

  // Of this generation, or else the last.
  std::vector<WorkerId> places_;
  std::optional<Reducer> reducer_;
  bool among_workers_ = false;
  std::optional<absl::Duration> broken_since_;
  int64_t round_ = 0;
  int64_t round_bytes_ = 0;
  int64_t most_round_bytes_ = 0;
};

}  // namespace lockstep::coordinator
