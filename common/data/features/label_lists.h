// Reads a label column whose cells have any number of classes: those that a row
// belongs to, or a tag for each word of its text.
#pragma once

#include "absl/status/status.h"
#include "common/data/features/labels.h"

namespace lockstep {

// Reads the batch's `column` as the last of all.outputs, which must be empty.
absl::Status ReadLabelLists(const Batch& batch, int column,
                            const LabelSource& source, Labels& all);

}  // namespace lockstep
