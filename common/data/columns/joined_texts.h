// Reads the columns of an input's `text` as one text for each row.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "common/data/batch/batch.h"

namespace lockstep {

// Each row's texts, with a space between those that are there.
absl::StatusOr<std::vector<std::string>> JoinTexts(
    Batch& batch, absl::Span<const int> columns, Rows rows);

}  // namespace lockstep
