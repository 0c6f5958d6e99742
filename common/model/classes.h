#pragma once

#include <cstdint>
#include <string>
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

}  // namespace lockstep
