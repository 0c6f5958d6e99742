#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "common/data/storage/storage.h"

namespace lockstep {

// The data files that `paths` name, each once, with size, time and partitions.
// A folder or a glob gives its files by name, with part-9 before part-10, and a
// path that gives none is InvalidArgument. So is a file within a Delta Lake,
// Hudi or Iceberg table, and a Spark streaming sink gives only what it has
// committed.
//
// A folder named column=value is a partition if it lies below what a path
// names, or if its column is among the `named_columns`. `passed_over` gains the
// files of folders that are neither data nor hidden.
absl::StatusOr<std::vector<v1::DataFile>> ListDataFiles(
    const Storage& storage, absl::Span<const std::string> paths,
    absl::Span<const std::string> named_columns = {},
    std::vector<std::string>* passed_over = nullptr);

}  // namespace lockstep
