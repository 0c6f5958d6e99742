// Rows for data that does not fit in memory, which are read from the files in
// every pass. lane_order.h decides their order, block_maker.h puts them into
// blocks from a cache on disk, and block_stream.h does that ahead of training.
#pragma once

#include <memory>

#include "common/data/loader/loader.h"

namespace lockstep {

// For a located plan that has `streaming`. It reads nothing yet, so errors come
// from Prepare().
std::unique_ptr<LaneRows> NewStreamedRows(const DataConfig& config,
                                          v1::Plan plan, LaneRange held,
                                          PassCounts passes,
                                          const ReadOptions& options);

}  // namespace lockstep
