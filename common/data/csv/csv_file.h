#pragma once

#include "common/data/tables/table_file.h"

namespace lockstep {

// The name's ending picks the compression, and a tab as the default delimiter.
absl::StatusOr<std::unique_ptr<TableFile>> OpenCsv(
    const Storage& storage, const v1::DataFile& file, const v1::CsvOptions& csv,
    absl::Span<const std::string> expected);

}  // namespace lockstep
