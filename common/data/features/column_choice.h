#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "common/data/tables/table_file.h"

namespace lockstep {

// The columns of the first training `file` that may become features. It must
// come from OpenJobFile(). Every column that the job names must be there.
absl::StatusOr<std::vector<std::string>> ChooseFeatures(
    const TableFile& file, const v1::DataSpec& spec);

}  // namespace lockstep
