// Fetches the file that a generation starts from, for the members that lack the
// state: the newest checkpoint, or the model that the run was submitted with.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "coordinator/state/context.h"
#include "coordinator/state/run_table.h"

namespace lockstep::coordinator {

// Reads one file at a time, through Effects::reads.
class CheckpointReader {
 public:
  // Both must outlive it.
  CheckpointReader(const StoredRun& run, const Context& context)
      : run_(run), context_(context) {}

  void Start(const v1::Checkpoint& checkpoint, Effects& effects);
  bool reading() const { return !reading_.empty(); }

  // Takes the disk's answer. A file that is damaged or missing (NotFound) is
  // struck off the run's list, so that the one before it is tried next. Returns
  // any other error. `effects` must be empty.
  absl::Status Finish(absl::StatusOr<std::string> bytes, Effects& effects);

  bool Has(const v1::Checkpoint& checkpoint) const {
    return checkpoint.file() == file_;
  }
  // Hands over the bytes that were read, if any.
  std::string Take();
  void Forget() { Take(); }

 private:
  const StoredRun& run_;
  const Context& context_;
  std::string reading_;
  std::string file_;
  std::string bytes_;
};

}  // namespace lockstep::coordinator
