// Reads one Parquet file of a Delta table with the table's own columns. The
// file may be older than a column, or than a column's type, and it does not
// store the columns by which the table is partitioned.
#pragma once

#include <memory>

#include "absl/status/statusor.h"
#include "common/data/reader/table_reader.h"

namespace lockstep {

absl::StatusOr<std::unique_ptr<TableReader>> WithTableSchema(
    std::unique_ptr<TableReader> stored, const v1::TableSnapshot& snapshot,
    const v1::CsvOptions& csv);

}  // namespace lockstep
