#include "common/data/loader/loader.h"

#include <utility>

#include "absl/status/status_macros.h"
#include "common/data/loader/augmented_rows.h"
#include "common/data/loader/memory_rows.h"
#include "common/data/loader/streamed_rows.h"
#include "common/data/loader/window_rows.h"
#include "common/data/pieces/job_files.h"

namespace lockstep {

absl::StatusOr<std::unique_ptr<LaneRows>> OpenLaneRows(
    const DataConfig& config, const v1::Plan& plan, LaneRange held,
    PassCounts passes, const ReadOptions& options) {
  const Storage storage(options.storage);
  ABSL_ASSIGN_OR_RETURN(v1::Plan located,
                        LocatePlan(storage, config, plan, options.interrupted));
  if (plan.encoding().has_window()) {
    return WindowRows::Load(storage, config, located, held,
                            options.interrupted);
  }
  std::unique_ptr<LaneRows> stored;
  if (plan.has_streaming()) {
    stored = NewStreamedRows(config, std::move(located), held, passes, options);
  } else {
    ABSL_ASSIGN_OR_RETURN(
        stored, MemoryRows::Load(storage, config, located, held, options));
  }
  return WithAugmentation(std::move(stored), config, plan, held, passes,
                          options.background_threads);
}

}  // namespace lockstep
