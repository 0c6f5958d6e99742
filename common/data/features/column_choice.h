// Decides which of a table's columns are candidates for features, before any
// row is read.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "common/data/spec/data_config.h"
#include "common/data/tables/table_file.h"

namespace lockstep {

// Returns each input's columns, without those of its text. They are the ones
// that the job names, or else every column that has no other use and is not
// ignored. `file` is the first training file, from OpenJobFile(). Fails if it
// lacks a column that the job names.
absl::StatusOr<std::vector<std::vector<std::string>>> ChooseFeatures(
    const TableFile& file, const DataConfig& config);

}  // namespace lockstep
