// Applies a layer's *_initializer and *_regularizer keys. They are found from
// the tensor's name, so no layer needs code of its own for them.
#pragma once

#include "common/nn/parameter.h"
#include "proto/job.pb.h"

namespace lockstep {

// Gives one of the layer's tensors the initializer and the regularizer that the
// layer names for it, as kernel_initializer does for "kernel".
void ApplyWeightOptions(const v1::Layer& layer, Parameter& parameter);

}  // namespace lockstep
