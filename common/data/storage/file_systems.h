// Finds the Arrow file system of a path. This is the only place that knows how
// to reach each kind of store: to add one, add its scheme to paths/locations.cc
// and its case here.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "arrow/filesystem/filesystem.h"

namespace lockstep {

// A local path or a URL, as its file system names it.
struct StorePath {
  std::shared_ptr<arrow::fs::FileSystem> system;
  std::string path;
  // Whether it is in an object store, where a folder is only the start of some
  // keys, and one listing of all of them is cheaper than a walk.
  bool is_flat = false;
  // What is put in place of the first `root_length` bytes of a path in the file
  // system, to make it a URL again.
  std::string origin;
  size_t root_length = 0;

  std::string UrlOf(std::string_view other) const {
    return origin + std::string(other.substr(root_length));
  }
};

// Connects to each store once. Thread-safe. The local file system lists a
// broken link too, as NotFound.
absl::StatusOr<StorePath> ResolvePath(const std::string& path);

// The error for a call that failed to `verb` the `path`. It is Aborted for an
// outage, and otherwise InvalidArgument.
absl::Status StoreError(std::string_view verb, std::string_view path,
                        const arrow::Status& status);

}  // namespace lockstep
