#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "proto/job.pb.h"
#include "proto/plan.pb.h"

namespace lockstep {

// Gives `label` a classifier's distinct `labels`, in the order of its network's
// `outputs`. data.classes decides if it is given, and may name labels that are
// indices. Otherwise whole numbers that are all indices of outputs keep their
// place, and other labels are sorted.
absl::Status OrderClasses(const v1::JobSpec& job,
                          std::vector<std::string> labels, int64_t outputs,
                          v1::Label& label);

// Whether `name`, beside the class `other`, is the positive one of a usual
// pair, such as 0 and 1 or no and yes.
bool IsUsualPositive(std::string_view name, std::string_view other);

}  // namespace lockstep
