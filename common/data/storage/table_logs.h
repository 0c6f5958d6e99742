// Protects file_list.cc from folders in which a log, and not the listing, says
// which files hold the rows. Reading every file of such a folder would train on
// rows that were deleted, replaced or never committed.
#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "absl/status/statusor.h"
#include "common/data/storage/file_tree.h"

namespace lockstep {

absl::StatusOr<bool> IsDeltaTable(FileTree& tree,
                                  const std::filesystem::path& folder);

// Looks for such a log in every folder above a file, and remembers what it
// found in each. Not thread-safe.
class TableLogs {
 public:
  explicit TableLogs(FileTree& tree) : tree_(tree) {}

  // Returns false for a file in a Spark streaming sink that is not committed. A
  // file of a Delta Lake, Hudi or Iceberg table is InvalidArgument.
  absl::StatusOr<bool> IsCommitted(const std::string& file);

 private:
  // What a streaming sink has committed.
  struct Sink {
    size_t root_length = 0;
    // From a file's name to its path when it was written.
    std::multimap<std::string, std::string> files;
  };

  // Null if the folder is not within a sink.
  absl::StatusOr<const Sink*> SinkAround(const std::filesystem::path& folder);
  absl::Status CheckNoTable(const std::filesystem::path& folder);
  absl::StatusOr<const Sink*> ReadSink(const std::filesystem::path& folder);

  FileTree& tree_;
  std::map<std::string, const Sink*> seen_;
  std::map<std::string, Sink> sinks_;
};

}  // namespace lockstep
