#pragma once

#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "common/protocol/file_pieces.h"
#include "coordinator/state/context.h"
#include "coordinator/state/run_table.h"

namespace lockstep::coordinator {

// Takes one run's checkpoints from a worker to the disk and then the journal,
// one at a time, and says when the next is due.
class Checkpointer {
 public:
  // Both must outlive it.
  Checkpointer(const StoredRun& run, Context& context)
      : run_(run), context_(context), last_saved_(context.uptime) {}

  // Forgets a checkpoint that is on its way, but not one that is being written.
  void NewGeneration();

  void Request() { requested_ = true; }
  // True once for each checkpoint that the clock or a request calls for.
  bool TakeDue();

  // A file is written once it is whole and its state has been confirmed, in
  // either order.
  absl::Status Receive(const v1::CheckpointPiece& piece, Effects& effects);
  void Confirm(const v1::StateSummary& state, Effects& effects);

  bool writing() const { return writing_.has_value(); }
  // Records the file, if it was written, and drops those beyond `keep`, but for
  // the best and the newest that has its history.
  void Written(bool succeeded, Effects& effects);

 private:
  void WriteIfReady(Effects& effects);
  void AddHistoryIfDue(const Effects& effects, std::string& bytes);

  const StoredRun& run_;
  Context& context_;
  absl::Duration last_saved_;
  bool requested_ = false;
  bool asked_ = false;

  v1::Checkpoint arriving_;
  FileAssembler assembler_;
  bool whole_ = false;
  // Training goes on while a file arrives, so later states may be confirmed
  // first.
  std::set<std::string> confirmed_;
  std::optional<v1::Checkpoint> writing_;
  bool writing_history_ = false;
  // The newest file that it has written with its history.
  v1::Checkpoint with_history_;
};

// A name that no other file of the state folder has had.
std::string NewFileName(std::string_view prefix, Context& context);

}  // namespace lockstep::coordinator
