// The data files that `predict` or `evaluate` runs a model on. It opens each
// one the way the model's job read its training files, and notices a file that
// changes while it is being read.
#pragma once

#include <memory>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "common/data/storage/storage.h"
#include "common/data/tables/table_file.h"
#include "proto/model.pb.h"

namespace lockstep::client {

// Not thread-safe.
class InputFiles {
 public:
  // Lists the files that `patterns` match: files, folders or globs. Each of the
  // `overrides` changes a key under data.csv. `info` must outlive the result.
  static absl::StatusOr<std::unique_ptr<InputFiles>> Open(
      const v1::ModelInfo& info, std::vector<std::string> patterns,
      std::vector<std::string> overrides);

  const v1::ModelInfo& info() const { return info_; }
  const std::vector<std::string>& patterns() const { return patterns_; }
  const std::vector<std::string>& overrides() const { return overrides_; }
  const Storage& storage() const { return storage_; }
  const std::vector<v1::DataFile>& files() const { return files_; }

  // Opens the first file that is not blank. Null if they all are.
  absl::StatusOr<std::unique_ptr<TableFile>> FirstFile() const;

  // Opens each file in turn, but skips the blank ones. Stops at the first
  // error, which may be that a file changed during its visit.
  absl::Status ForEachFile(
      absl::FunctionRef<absl::Status(TableFile&)> visit) const;

  // Fails if a file has changed since Open().
  absl::Status CheckUnchanged() const;

 private:
  InputFiles(const v1::ModelInfo& info, std::vector<std::string> patterns,
             std::vector<std::string> overrides)
      : info_(info),
        patterns_(std::move(patterns)),
        overrides_(std::move(overrides)) {}

  const v1::ModelInfo& info_;
  const std::vector<std::string> patterns_;
  const std::vector<std::string> overrides_;
  const Storage storage_;
  std::vector<v1::DataFile> files_;
  // The paths whose row of totals has been mentioned. Some files are read
  // several times, and the note should appear once.
  mutable std::set<std::string> noted_totals_;
};

// The `count` column indices from `first` on.
std::vector<int> IndexRange(int first, size_t count);

// Finds the columns to copy to the output. Unlike TableFile::Find(), it accepts
// repeated names if `kept` is the file's whole header.
absl::StatusOr<std::vector<int>> FindKept(const TableFile& file,
                                          const std::vector<std::string>& kept);

}  // namespace lockstep::client
