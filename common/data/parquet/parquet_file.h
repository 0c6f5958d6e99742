#pragma once

#include "common/data/tables/table_file.h"

namespace lockstep {

// `handle` is the open `file`.
absl::StatusOr<std::unique_ptr<TableFile>> OpenParquet(
    const Storage& storage, const v1::DataFile& file, const FileHandle& handle,
    const v1::CsvOptions& csv);

}  // namespace lockstep
