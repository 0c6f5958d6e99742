// Opens new data for a trained model. Such a file often differs from the
// training data: it may lack the label, the header or the title lines.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "common/data/tables/memory_table.h"
#include "proto/model.pb.h"

namespace lockstep {

// The CSV options for new files: the model's own `csv`, changed by the --set
// `overrides`. One that names a key outside data.csv is InvalidArgument.
absl::StatusOr<v1::CsvOptions> CsvWithOverrides(
    const v1::CsvOptions& csv, absl::Span<const std::string> overrides);

// Applies any --set data.image.on_error to all the images of `encoding`, and
// returns the other `overrides`.
absl::StatusOr<std::vector<std::string>> TakeImageOverrides(
    absl::Span<const std::string> overrides, v1::Encoding& encoding);

// Opens a file of new rows for a model. A CSV file is read with the training
// data's delimiter and missing values. If it has a header, its columns are
// matched by name, and otherwise by position, in which case the label may be
// left out. The training data's title lines are skipped only if the file cannot
// be read without skipping them. The --set `overrides` win over all of this.
absl::StatusOr<std::unique_ptr<TableFile>> OpenModelInput(
    const Storage& storage, const v1::ModelInfo& model,
    const v1::DataFile& input, const Snapshots& snapshots,
    absl::Span<const std::string> overrides);

// The same for rows in memory, which must outlive the result.
absl::StatusOr<std::unique_ptr<TableFile>> OpenModelInput(
    const MemoryTable& table, const v1::ModelInfo& model);

}  // namespace lockstep
