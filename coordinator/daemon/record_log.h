// Writes the coordinator's log, which has a line for each journal record that
// an operator would care about: "run-7 step 120: paused".
#pragma once

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "coordinator/core/core.h"

namespace lockstep::coordinator {

// The lines for one batch of records. Making them needs the core. Writing them
// does not, and may block on a disk or a pipe, so it happens outside the lock.
class RecordLog {
 public:
  // The records must not have been applied yet.
  RecordLog(absl::Span<const v1::JournalRecord> records, const Core& core);

  // Logs the lines if the records were `stored`, and otherwise the error.
  void Write(const absl::Status& stored) const;

 private:
  struct Line {
    std::string text;
    bool is_incident = false;
  };

  std::vector<Line> lines_;
};

}  // namespace lockstep::coordinator
