#pragma once

#include <cstdint>

#include "common/web/metric_list.h"
#include "coordinator/core/core.h"

namespace lockstep::coordinator {

// Turns what a coordinator does into log lines and metrics. Not thread-safe.
class Activity {
 public:
  // For a record that is stored, and not yet applied.
  void Record(const v1::JournalRecord& record, const Core& core);
  void JournalFailed(const absl::Status& why);

  void Report(const Core& core, MetricList& list) const;

 private:
  int64_t incidents_ = 0;
  int64_t failed_runs_ = 0;
  int64_t checkpoints_ = 0;
  int64_t journal_errors_ = 0;
};

}  // namespace lockstep::coordinator
