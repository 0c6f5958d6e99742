// Takes a run's checkpoints from a worker to the disk and then to the journal,
// and says when the next one is due.
//
// A checkpoint goes through four stages:
//
//   1. The leader streams the file in pieces (Receive).
//   2. All members report the same digest for its state (Confirm). This may
//      happen before the file is complete.
//   3. The daemon writes the file and syncs it, in store/checkpoint_files.cc. A
//      large one is written from the first stage on, but appears only now.
//   4. The journal records it, and older files are dropped (Written).
//
// So the journal never names a file that a power cut could lose, nor a state
// that replicas disagreed on.
#pragma once

#include <optional>
#include <set>
#include <string>

#include "absl/status/statusor.h"
#include "coordinator/checkpoints/incoming_file.h"
#include "coordinator/state/context.h"
#include "coordinator/state/run_table.h"

namespace lockstep::coordinator {

// Writes one file at a time, through Effects::writes.
class CheckpointWriter {
 public:
  // Both must outlive it.
  CheckpointWriter(const StoredRun& run, Context& context)
      : run_(run), context_(context), last_saved_(context.uptime) {}

  // Forgets a checkpoint that is arriving, but not one whose last bytes are
  // being written.
  void NewGeneration(Effects& effects);

  void Request() { requested_ = true; }
  // Returns true once for each checkpoint that the clock or a request calls
  // for. Workers count steps and epochs towards a checkpoint themselves.
  bool TakeDue();

  // Returns whether WriteIfReady() now has something to write, and DataLoss if
  // the file was damaged on its way.
  absl::StatusOr<bool> Receive(WorkerId from, const v1::CheckpointPiece& piece);
  // Also calls WriteIfReady().
  void Confirm(const v1::StateSummary& state, Effects& effects);
  void WriteIfReady(Effects& effects);

  bool writing() const { return writing_.has_value() || appending_; }
  bool is_saving() const { return writing() || arriving_.has_file(); }
  // The answer to a write that did not end its file. Returns the file, if that
  // is still wanted, so that its sender can be told.
  bool appending() const { return appending_; }
  const IncomingFile* Appended();
  // The answer to one that did. Records the file, if it was written. Drops
  // those beyond checkpoint.keep, except for the best and for the newest that
  // holds the run's history.
  void Written(bool succeeded, Effects& effects);

 private:
  bool IsReady() const;
  void AddHistoryIfDue(const Effects& effects, std::string& bytes);

  const StoredRun& run_;
  Context& context_;
  absl::Duration last_saved_;
  bool requested_ = false;
  bool asked_ = false;  // Whether the workers have been asked for the next.

  // How long the last large checkpoint held up training.
  absl::Duration last_pause_;

  v1::Checkpoint arriving_;  // It has a file once some of that is on disk.
  std::optional<IncomingFile> incoming_;
  absl::Duration arriving_since_;
  bool appending_ = false;
  // State digests. There may be several, because training goes on while a file
  // arrives.
  std::set<std::string> confirmed_;

  std::optional<v1::Checkpoint> writing_;
  bool writing_history_ = false;
  v1::Checkpoint with_history_;  // The newest that was written with it.
};

}  // namespace lockstep::coordinator
