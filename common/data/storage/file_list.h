// Expands the paths of a job or a command, which may be files, folders or
// globs, into a list of data files. The same rules hold in every store.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "common/data/storage/storage.h"

namespace lockstep {

using Snapshots = google::protobuf::RepeatedPtrField<v1::TableSnapshot>;

// Lists each file once, with its size, time and partitions. The files of a
// folder or a glob are sorted by name, with part-9 before part-10. From a Spark
// streaming sink it takes only the committed files. A path that has one of the
// `snapshots` gives just the files of that.
//
// A folder named column=value is a Hive partition if it lies below what a path
// names, or if its column is among the `named_columns`. The files in folders
// that are neither data nor hidden are added to `passed_over`, if that is set.
//
// For a job or a model that `takes_images`, a path that leads to more images
// than tables gives one file for them all. See image_listing.h.
//
// A path that gives no file is InvalidArgument, and so is a file within any
// other Delta Lake, Hudi or Iceberg table.
absl::StatusOr<std::vector<v1::DataFile>> ListDataFiles(
    const Storage& storage, absl::Span<const std::string> paths,
    const Snapshots& snapshots = {},
    absl::Span<const std::string> named_columns = {},
    std::vector<std::string>* passed_over = nullptr, bool takes_images = false);

// Tells the user of those. There must be some.
std::string PassedOverNote(absl::Span<const std::string> passed_over);

}  // namespace lockstep
