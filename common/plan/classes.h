// Decides which of a classifier's outputs stands for which class.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "proto/job.pb.h"
#include "proto/plan.pb.h"

namespace lockstep {

// Sets the classes of `label` from the distinct `labels` of the training rows.
// If the job has data.classes, that is their order, and the labels may be
// indices into it. Otherwise, labels that are all indices of the network's
// `outputs` stand for those, and any others are sorted. Fails if the classes do
// not fit the network, the loss or the metrics.
absl::Status OrderClasses(const v1::JobSpec& job,
                          std::vector<std::string> labels, int64_t outputs,
                          v1::Label& label);

// Whether `name`, beside the class `other`, is the positive one of a usual
// pair, such as 0 and 1 or no and yes.
bool IsUsualPositive(std::string_view name, std::string_view other);

}  // namespace lockstep
