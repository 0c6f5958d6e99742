// The files and folders of any store, by their paths or URLs. Everything that
// walks through folders goes through it, so the same rules hold everywhere.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"

namespace lockstep {

struct FileEntry {
  // kOther is a pipe or a device, or a broken link that was named. Within a
  // listing, a broken link is kAbsent.
  enum Kind { kAbsent, kFile, kFolder, kOther };

  std::string path;
  Kind kind = kAbsent;
  int64_t bytes = 0;
  int64_t modified_unix_nanos = 0;

  std::string name() const { return path.substr(path.rfind('/') + 1); }
};

// In an object store it lists all that lies below a folder at once, and answers
// from that afterwards. So use one for a single walk. An outage is Aborted, and
// any other error InvalidArgument. Not thread-safe.
class FileTree {
 public:
  // `where` follows a path in messages, as in " on worker w1".
  explicit FileTree(std::string where = "") : where_(std::move(where)) {}

  absl::StatusOr<FileEntry> Describe(std::string path);

  // In no particular order. It is empty if the folder does not exist.
  absl::StatusOr<std::vector<FileEntry>> Children(std::string folder);

  // A look for a marker: the names in a folder, or nothing if it does not exist
  // or may not be listed. It may stop once it has `enough`.
  absl::StatusOr<std::optional<std::vector<std::string>>> Peek(
      const std::string& folder, size_t enough);

 private:
  bool IsListed(const std::string& path) const;
  void Remember(FileEntry entry, const std::string& root);

  const std::string where_;
  std::vector<std::string> listed_roots_;
  // Below those, each folder's entries by their paths.
  std::map<std::string, std::multimap<std::string, FileEntry>> folders_;
};

}  // namespace lockstep
