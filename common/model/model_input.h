#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "common/data/table_file.h"
#include "proto/model.pb.h"

namespace lockstep {

// Opens a file of new rows for a model. A CSV file is read as the training data
// was, unless a plain header names all the model's features. One without a
// header may leave out the label's column. The --set `overrides` come last.
absl::StatusOr<std::unique_ptr<TableFile>> OpenModelInput(
    const v1::ModelInfo& model, const std::string& path,
    absl::Span<const std::string> overrides);

}  // namespace lockstep
