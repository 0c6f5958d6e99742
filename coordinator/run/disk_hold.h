// Pauses a run in memory when the disk refuses a write.
//
// An ordinary pause is a journal record, which a full disk cannot take. A held
// run lets its workers go but has them keep their state, which may be the only
// copy. `lockstep resume` ends the hold.
#pragma once

#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "coordinator/state/run_table.h"

namespace lockstep::coordinator {

class DiskHold {
 public:
  bool active() const { return !reason_.empty(); }
  // What the user is shown. It names the first error since the last End().
  const std::string& reason() const { return reason_; }

  void Begin(const absl::Status& write_error) {
    if (active()) return;
    reason_ =
        absl::StrCat(write_error.message(),
                     "; make room or repair the disk, then resume the run");
  }

  // The journal works again, so the reason can be added to the run's incidents,
  // unless that would only repeat the last one.
  void End(const StoredRun& run) {
    if (run.incidents.empty() ||
        !reason_.starts_with(run.incidents.back().text())) {
      unrecorded_ = reason_;
    }
    reason_.clear();
  }

  // Returns that reason once, and otherwise an empty string.
  std::string TakeUnrecorded() { return std::exchange(unrecorded_, ""); }

 private:
  std::string reason_;
  std::string unrecorded_;
};

}  // namespace lockstep::coordinator
