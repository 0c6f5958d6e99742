// Reads a folder of images as a table. Its columns are `image`, `path`, and if
// the folder has subfolders, `label`: the name of the one that an image is in.
//
// The cells of `image` are absolute paths, so that an ImageLoader reads them as
// it does those of any table.
#pragma once

#include <memory>

#include "absl/status/statusor.h"
#include "common/data/reader/table_reader.h"
#include "common/data/storage/storage.h"

namespace lockstep {

// For a `file` that has `images`.
absl::StatusOr<std::unique_ptr<TableReader>> OpenImageFolder(
    const Storage& storage, const v1::DataFile& file,
    const v1::CsvOptions& csv);

}  // namespace lockstep
