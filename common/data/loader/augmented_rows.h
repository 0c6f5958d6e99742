// Rows whose images are changed at random for training. It stands in front of
// the rows in memory or the streamed ones, and works on the next batch while
// the network computes this one.
#pragma once

#include <memory>

#include "common/data/loader/loader.h"

namespace lockstep {

// Returns `stored` itself if the plan augments no image. An image's changes are
// a function of the seed, the pass and its row's position in that pass.
std::unique_ptr<LaneRows> WithAugmentation(std::unique_ptr<LaneRows> stored,
                                           const DataConfig& config,
                                           const v1::Plan& plan, LaneRange held,
                                           PassCounts passes, int threads);

}  // namespace lockstep
