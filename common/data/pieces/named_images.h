// Finds the images that the cells of a job's tables name, so that
// `submit --upload` can send them along with the tables.
#pragma once

#include "absl/status/statusor.h"
#include "common/data/spec/data_config.h"
#include "common/data/storage/storage.h"

namespace lockstep {

// Returns a file without a path, whose `images` list each of them once. Files
// that cannot be read are left out, for the first pass to report. So are those
// that are no images: a table from a stranger could name any private file.
absl::StatusOr<v1::DataFile> NamedImages(const Storage& storage,
                                         const DataConfig& config);

}  // namespace lockstep
