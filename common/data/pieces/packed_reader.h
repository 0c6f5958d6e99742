// Reads the pieces of a planned data set as packed rows. The loader gets all
// its rows this way, in memory and streamed.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "common/data/features/row_encoder.h"
#include "common/data/pieces/piece_reader.h"
#include "common/data/pieces/validation_split.h"
#include "common/data/spec/data_spec.h"

namespace lockstep {

// The columns that the checksums of a planned set's pieces cover, besides the
// labels. Whoever reads the set must ask for exactly these, or the checksums
// will not match. They start with RowEncoder::Columns() and the KeyColumns().
std::vector<std::string> PlannedColumns(const DataConfig& config,
                                        const v1::Plan& plan, DataSet set);

// All that it is given must outlive it. Not thread-safe.
class PackedReader {
 public:
  // `plan` comes from LocatePlan(), and `set` is kTrainSet or kValidationSet.
  PackedReader(const Storage& storage, const DataConfig& config,
               const v1::Plan& plan, DataSet set, TextVectors* vectors);

  int pieces() const { return reader_.pieces().size(); }
  const RowLayout& layout() const { return encoder_.layout(); }
  // The most rows that are written between two calls of `packed`.
  int64_t max_rows() const;

  // From now on it packs the training rows' images for augmentation, and
  // decodes images on that many threads.
  void PackForTraining(int threads);

  // For each labelled row, in order, asks destination(is_for_validation) where
  // it goes, and skips it on null. Calls `packed` whenever the rows so far are
  // written. A changed file shows only at the end, so use none of the rows
  // unless the whole read succeeds.
  absl::Status Read(int piece, const Interrupted& interrupted,
                    absl::FunctionRef<float*(bool)> destination,
                    absl::FunctionRef<absl::Status()> packed);

 private:
  const Storage& storage_;
  const DataSet set_;
  const bool has_images_;
  ValidationSplit split_;
  const std::vector<std::string> columns_;
  PieceReader reader_;
  RowEncoder encoder_;
  // Whether each row of the batch that is being packed is for training.
  std::vector<bool> trains_;
};

}  // namespace lockstep
