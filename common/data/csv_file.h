#pragma once

#include "common/data/table_file.h"

namespace lockstep {

// The name's ending picks the compression, and a tab as the default delimiter.
absl::StatusOr<std::unique_ptr<TableFile>> OpenCsv(const std::string& path,
                                                   const v1::CsvOptions& csv);

}  // namespace lockstep
