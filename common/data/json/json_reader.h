// The TableReader for JSON Lines: an object on each line, in UTF-8, perhaps
// compressed. A row's number is that of its line.
#pragma once

#include <memory>

#include "absl/status/statusor.h"
#include "common/data/reader/table_reader.h"
#include "common/data/storage/storage.h"

namespace lockstep {

// Unless `file` has its `json` already, this reads the whole file to find its
// keys, and the reader's file() has them. `storage` must outlive the result.
absl::StatusOr<std::unique_ptr<TableReader>> OpenJsonLines(
    const Storage& storage, v1::DataFile file, const v1::CsvOptions& csv);

}  // namespace lockstep
