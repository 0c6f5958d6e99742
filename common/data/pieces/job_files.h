// Finds the files that a job's paths lead to: for the first pass to plan, and
// later to check that they are still the planned ones.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "common/data/spec/data_config.h"
#include "common/data/storage/storage.h"

namespace lockstep {

struct JobFiles {
  // By DataSet.
  std::array<std::vector<v1::DataFile>, 4> sets;
  // The other files in their folders, which are not read.
  std::vector<std::string> passed_over;
};

// An error starts with the key whose path is at fault.
absl::StatusOr<JobFiles> ListJobFiles(const Storage& storage,
                                      const DataConfig& config);

// The plan, with its files where the job's paths now lead. Fails, with a file's
// name, if they are not the files that were planned.
absl::StatusOr<v1::Plan> LocatePlan(const Storage& storage,
                                    const DataConfig& config, v1::Plan plan,
                                    const Interrupted& interrupted);

}  // namespace lockstep
