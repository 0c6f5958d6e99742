// What the kinds of scan task share: the task's inputs, a reader for its
// pieces, and the counting of their rows into its result.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "common/data/features/labels.h"
#include "common/data/pieces/piece_reader.h"
#include "common/data/pieces/validation_split.h"
#include "proto/scan.pb.h"

namespace lockstep {

// One task at work. All that it is given must outlive it. Not thread-safe.
class TaskContext {
 public:
  // Copies the task's files to `result`, where the task adds what it finds.
  TaskContext(const Storage& storage, const DataConfig& config,
              const v1::ScanTask& task, const Interrupted& interrupted,
              v1::ScanResult& result);

  const Storage& storage() const { return storage_; }
  const DataConfig& config() const { return config_; }
  const v1::DataSpec& spec() const { return config_.spec; }
  const v1::ScanTask& task() const { return task_; }
  const Interrupted& interrupted() const { return interrupted_; }
  v1::ScanResult& result() { return result_; }

  int pieces() const { return pieces_.size(); }
  // The result's copy.
  v1::Piece& piece(int index) { return *pieces_[index]; }

  // Opens the piece's file, and fails if its columns do not agree with those of
  // the first training file.
  absl::StatusOr<const TableFile*> OpenChecked(int piece);

  // See PieceReader::Read().
  absl::Status Read(int piece, const std::vector<std::string>& columns,
                    PieceReader::Visitor visit,
                    std::string* checksum = nullptr);
  // The read that training's reads will be checked against: it stores the
  // piece's checksum. `visit` must call TakeRow() for each labelled row. Fails
  // if there are not as many of them as were counted.
  absl::Status ReadAndSeal(int piece, std::vector<std::string> columns,
                           PieceReader::Visitor visit);

  absl::StatusOr<Labels> LabelsOf(Batch& labels) const;

  // Moves on to the next labelled row, which is that `row` of the batch, and
  // returns whether it is for training.
  bool TakeRow(int piece, int row);
  // Adds a batch of `rows`, of which some are `labelled`, to the counts.
  void CountRows(int piece, int64_t labelled, int64_t rows);

 private:
  const Storage& storage_;
  const DataConfig& config_;
  const v1::ScanTask& task_;
  const Interrupted& interrupted_;
  v1::ScanResult& result_;
  PieceReader reader_;
  ValidationSplit split_;
  int64_t next_labelled_;  // Counted through the whole data set.
  std::vector<v1::Piece*> pieces_;
};

}  // namespace lockstep
