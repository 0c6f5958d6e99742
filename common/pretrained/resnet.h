// timm's ResNets, from their description.
#pragma once

#include <functional>

#include "common/pretrained/tuning.h"
#include "proto/plan.pb.h"

namespace lockstep {

// Has `weight` take what `next` makes of it, after each step.
using WeightUpdater =
    std::function<void(Value weight, const std::function<Value(Value)>& next)>;

// From an image with values from 0 to 1 to the last block's [height, width,
// channels]. With an `updater`, the trained blocks normalize by each batch's
// statistics. Otherwise all use those that they came with. Mistakes go to the
// graph's status.
Value AddResNet(const v1::ResNet& model, Value image, const Tuning& tuning,
                const WeightUpdater& updater = {});

}  // namespace lockstep
