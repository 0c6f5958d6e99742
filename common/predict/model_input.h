#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "common/data/tables/table_file.h"
#include "proto/model.pb.h"

namespace lockstep {

// A model's `csv` for new files, after the --set `overrides`, which may name
// only its keys.
absl::StatusOr<v1::CsvOptions> Overridden(
    const v1::CsvOptions& csv, absl::Span<const std::string> overrides);

// Opens a file of new rows for a model. CSV has the training data's delimiter
// and gaps. If it has a header, its columns are known by name, and otherwise by
// their place, in which case the label's may be left out. A title is skipped as
// in training only if the file cannot be read with it. The --set `overrides`
// come last.
absl::StatusOr<std::unique_ptr<TableFile>> OpenModelInput(
    const Storage& storage, const v1::ModelInfo& model,
    const v1::DataFile& input, absl::Span<const std::string> overrides);

}  // namespace lockstep
