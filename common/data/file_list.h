#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "common/data/storage.h"

namespace lockstep {

// The data files that `paths` name, each once, with size, time and partitions.
// A folder or a glob gives its files in byte order, and a path that gives none
// is InvalidArgument.
//
// A folder named column=value is a partition if it lies below what a path
// names, or if its column is among the `named_columns`.
absl::StatusOr<std::vector<v1::DataFile>> ListDataFiles(
    const Storage& storage, absl::Span<const std::string> paths,
    absl::Span<const std::string> named_columns = {});

}  // namespace lockstep
