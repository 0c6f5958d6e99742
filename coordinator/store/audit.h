// Checks at start-up that the journal accounts for the checkpoints beside it.
//
// A checkpoint without a record shows that the journal has lost records, even
// if the receipt (journal.h) is missing or was rolled back along with it.
// Starting from such a journal would remove finished models as leftovers.
#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "coordinator/state/effects.h"

namespace lockstep::coordinator {

// Returns the run that a file belongs to, if it has the name of a checkpoint.
std::optional<RunId> RunOfCheckpoint(const std::string& file);
// Whether this is the name of an upload, or of a file that a run started from.
bool CameWithSubmission(const std::string& file);

class Audit {
 public:
  explicit Audit(const std::filesystem::path& checkpoints);

  // Takes each of the journal's records.
  void See(const v1::JournalRecord& record);

  // Returns DataLoss if there is a sign that the journal has lost records.
  absl::Status Verdict(bool journal_is_new, bool has_receipt) const;

  // After an OK verdict, returns the checkpoints whose missing records a crash
  // explains.
  std::vector<std::string> Excused() const;

 private:
  enum class State { kUnfinished, kSucceeded, kDeleted };

  bool has_files_ = false;
  std::set<std::string> unrecorded_;
  std::map<RunId, State> runs_;
};

}  // namespace lockstep::coordinator
