// Finds the files that one path leads to, be it a file, a folder or a glob, on
// a disk or in any store.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "common/data/storage/file_tree.h"
#include "common/data/storage/storage.h"

namespace lockstep {

// In no particular order.
struct WalkedFiles {
  // Those that the path or its pattern names.
  std::vector<FileEntry> named;
  // Those within the folders that it names, at any depth, but no hidden ones.
  std::vector<FileEntry> in_folders;
  // Whether the path was taken for a pattern, as no file has its very name.
  bool is_glob = false;
};

// It keeps within the data roots of `storage`. A path that leads nowhere is
// InvalidArgument.
absl::StatusOr<WalkedFiles> WalkPath(const Storage& storage, FileTree& tree,
                                     const std::string& path);

absl::Status TooManyFilesError(const std::string& path);

// The length of the folders before a path's first wildcard, or of the whole
// path if it has none.
size_t FixedLength(const std::string& path);

}  // namespace lockstep
