// Takes the result of a run's first pass to the journal. A plan's vocabularies
// can be far too large for that, so they come as a file, which is synced before
// the plan is recorded.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "coordinator/checkpoints/incoming_file.h"
#include "coordinator/state/context.h"

namespace lockstep::coordinator {

// Does one write at a time, through Effects::writes.
class PlanWriter {
 public:
  // `context` must outlive it.
  PlanWriter(RunId run, Context& context) : run_(run), context_(context) {}

  // Forgets all that has arrived.
  void NewGeneration(Effects& effects);

  // The two may come in any order. DataLoss means a damaged piece.
  void TakePlan(v1::Plan plan) { plan_ = std::move(plan); }
  absl::Status TakePiece(WorkerId from, const v1::FilePiece& piece);

  bool writing() const { return writing_; }
  // The write has ended. After a failure, call NewGeneration().
  void Written(uint64_t generation, Effects& effects);

  // Call it after each of those. Returns whether it has recorded the plan.
  bool Advance(Effects& effects);

 private:
  const RunId run_;
  Context& context_;
  std::optional<v1::Plan> plan_;
  std::optional<IncomingFile> incoming_;
  std::string file_;  // Once some of it is on disk.
  bool writing_ = false;
};

}  // namespace lockstep::coordinator
