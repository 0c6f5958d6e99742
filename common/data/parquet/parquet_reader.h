// The TableReader for Parquet. Its pieces are row groups, and it holds only a
// page of each wanted column in memory, however large those are.
#pragma once

#include <memory>

#include "absl/status/statusor.h"
#include "common/data/reader/table_reader.h"
#include "common/data/storage/storage.h"

namespace lockstep {

// Reads the file's footer through `handle`, which is the open `file`. Of `csv`,
// the options for missing values and dates apply to Parquet too. `storage` must
// outlive the result.
absl::StatusOr<std::unique_ptr<TableReader>> OpenParquet(
    const Storage& storage, const v1::DataFile& file, const FileHandle& handle,
    const v1::CsvOptions& csv);

}  // namespace lockstep
