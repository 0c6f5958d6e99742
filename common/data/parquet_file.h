#pragma once

#include "common/data/table_file.h"

namespace lockstep {

absl::StatusOr<std::unique_ptr<TableFile>> OpenParquet(
    const std::string& path, const v1::CsvOptions& csv);

}  // namespace lockstep
