// The random changes that training makes to an image. They follow timm's
// recipe, in integers, so that they are the same on every machine.
#pragma once

#include "common/base/random.h"
#include "proto/plan.pb.h"

namespace lockstep {

// Changes the image of a packed training row in place, as a function of
// `random` alone. It then holds the pixels that the network gets.
void Augment(const v1::Image& image, const Random& random, float* packed);

}  // namespace lockstep
