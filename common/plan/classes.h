// Decides which of a classifier's outputs stands for which class.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "common/job/outputs.h"
#include "proto/plan.pb.h"

namespace lockstep {

// Sets the classes of `label` from the distinct `labels` of the training rows.
// If the output lists its classes, that is their order, and the labels may be
// indices into it. Otherwise, labels that are all indices of its `logits` stand
// for those, and any others are sorted. Fails if the classes do not fit the
// network, the loss or the metrics. `layer` is the key of the layer that gives
// the logits. A label with lists needs exactly one for each class.
absl::Status OrderClasses(const JobOutput& output, const v1::CsvOptions& csv,
                          std::vector<std::string> labels, int64_t logits,
                          std::string_view layer, v1::Label& label);

// One of the `labels` that looks like several in one cell: a list, or other
// labels with a comma or the like between them. Empty if there is none.
std::string FindJoinedLabels(const std::vector<std::string>& labels);

// Whether `name`, beside the class `other`, is the positive one of a usual
// pair, such as 0 and 1 or no and yes.
bool IsUsualPositive(std::string_view name, std::string_view other);

}  // namespace lockstep
