// Protects file_list.cc from folders in which a log, and not the listing, says
// which files hold the rows. Reading every file of such a folder would train on
// rows that were deleted, replaced or never committed.
#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "proto/plan.pb.h"

namespace lockstep {

// Looks for such a log in every folder above a file, and remembers what it
// found in each. Not thread-safe.
class TableLogs {
 public:
  // Tells it all the objects below an S3 folder, so that it need not list those
  // again.
  void AddListing(std::string folder, const std::vector<v1::DataFile>& objects);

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
  absl::Status CheckNoTable(const std::filesystem::path& folder) const;
  absl::StatusOr<const Sink*> ReadSink(const std::filesystem::path& folder);
  // Up to `limit` of the names in a folder, or nothing if it does not exist.
  absl::StatusOr<std::optional<std::vector<std::string>>> NamesIn(
      const std::string& folder, int64_t limit) const;

  std::map<std::string, std::vector<std::string>> listings_;  // Sorted.
  std::map<std::string, const Sink*> seen_;
  std::map<std::string, Sink> sinks_;
};

}  // namespace lockstep
