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

// The run whose checkpoint has this name, if it is the name of one.
std::optional<RunId> RunOfCheckpoint(const std::string& file);
// Whether it names an upload, or a file that a run started from.
bool CameWithSubmission(const std::string& file);

// Holds a journal against the checkpoints beside it, which show what it has
// forgotten even where there is no receipt, or one as old as the journal.
class Audit {
 public:
  explicit Audit(const std::filesystem::path& checkpoints);

  // Takes each of the journal's records.
  void See(const v1::JournalRecord& record);

  // DataLoss if there is a sign that the journal has lost records.
  absl::Status Verdict(bool journal_is_new, bool has_receipt) const;

  // The files without a record that a good verdict puts down to a crash.
  std::vector<std::string> Excused() const;

 private:
  enum class State { kUnfinished, kSucceeded, kDeleted };

  bool has_files_ = false;
  std::set<std::string> unrecorded_;
  std::map<RunId, State> runs_;
};

}  // namespace lockstep::coordinator
