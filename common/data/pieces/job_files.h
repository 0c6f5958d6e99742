#pragma once

#include <array>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "common/data/storage/storage.h"

namespace lockstep {

struct JobFiles {
  // In the order of AllDataPaths.
  std::array<std::vector<v1::DataFile>, 4> sets;
  // What their folders hold besides.
  std::vector<std::string> passed_over;
};

// An error starts with the key whose path is at fault.
absl::StatusOr<JobFiles> ListJobFiles(const Storage& storage,
                                      const v1::DataSpec& spec);

}  // namespace lockstep
