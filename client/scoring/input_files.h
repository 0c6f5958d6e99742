// The data files that `predict` or `evaluate` runs a model on. It opens each
// one the way the model's job read its training files, and notices a file that
// changes while it is being read.
#pragma once

#include <functional>
#include <memory>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "common/data/storage/storage.h"
#include "common/data/tables/memory_table.h"
#include "proto/model.pb.h"

namespace lockstep::client {

// Takes a remark on something in the data that is odd, but no error.
using NoteSink = std::function<void(const std::string&)>;

// Not thread-safe.
class InputFiles {
 public:
  // Lists the files that `patterns` match: files, folders or globs. Each of the
  // `overrides` changes a key under data.csv. `info` must outlive the result.
  // Notes go to stderr after "note: ", by which the Python package knows them.
  static absl::StatusOr<std::unique_ptr<InputFiles>> Open(
      const v1::ModelInfo& info, std::vector<std::string> patterns,
      std::vector<std::string> overrides);
  // Treats rows in memory as the only file. They must outlive the result.
  static absl::StatusOr<std::unique_ptr<InputFiles>> InMemory(
      const v1::ModelInfo& info, const MemoryTable& table, NoteSink notes);

  void Note(const std::vector<std::string>& notes) const {
    for (const std::string& note : notes) notes_(note);
  }

  const Snapshots& snapshots() const { return snapshots_; }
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
             std::vector<std::string> overrides, NoteSink notes)
      : info_(info),
        patterns_(std::move(patterns)),
        overrides_(std::move(overrides)),
        notes_(std::move(notes)) {}

  absl::StatusOr<std::unique_ptr<TableFile>> OpenFile(
      const v1::DataFile& listed) const;
  absl::Status SurveyJson();
  absl::Status CheckSeriesDirection() const;

  const v1::ModelInfo& info_;
  const std::vector<std::string> patterns_;
  const std::vector<std::string> overrides_;
  const NoteSink notes_;
  const Storage storage_;
  const MemoryTable* memory_ = nullptr;
  Snapshots snapshots_;
  std::vector<v1::DataFile> files_;
  // The paths whose row of totals has been mentioned. Some files are read
  // several times, and the note should appear once.
  mutable std::set<std::string> noted_totals_;
};

// The `count` column indices from `first` on.
std::vector<int> IndexRange(int first, size_t count);

// The names of the columns that are no struct's fields.
std::vector<std::string> TopNames(const TableFile& file);

// Finds the columns to copy to the output. Unlike TableFile::Find(), it accepts
// repeated names if `kept` is all of TopNames().
absl::StatusOr<std::vector<int>> FindKept(const TableFile& file,
                                          const std::vector<std::string>& kept);

}  // namespace lockstep::client
