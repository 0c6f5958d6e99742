// The coordinator's Prometheus metrics.
#pragma once

#include <cstdint>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "common/web/metric_list.h"
#include "coordinator/core/core.h"

namespace lockstep::coordinator {

// Not thread-safe.
class Metrics {
 public:
  // Counts one write to the journal, which ended in `stored`.
  void Count(absl::Span<const v1::JournalRecord> records,
             const absl::Status& stored);

  // Adds the counters, and gauges of the core's runs and workers.
  void Report(const Core& core, MetricList& list) const;

 private:
  int64_t incidents_ = 0;
  int64_t failed_runs_ = 0;
  int64_t checkpoints_ = 0;
  int64_t journal_errors_ = 0;
};

}  // namespace lockstep::coordinator
