#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "common/data/features/row_encoder.h"
#include "common/data/pieces/piece_reader.h"
#include "common/data/pieces/validation_split.h"

namespace lockstep {

// The plan, with its files where the job's paths now lead. Fails, by name, if
// they are not the same files.
absl::StatusOr<v1::Plan> LocatePlan(const Storage& storage,
                                    const v1::JobSpec& job, v1::Plan plan,
                                    const Interrupted& interrupted);

// Reads the pieces of a located plan as packed rows. All that it is given must
// outlive it. Not thread-safe.
class PackedReader {
 public:
  enum Files { kTrain, kValidation };

  PackedReader(const Storage& storage, const v1::JobSpec& job,
               const v1::Plan& plan, Files files, TextVectors* vectors);

  int pieces() const { return reader_.pieces().size(); }
  const RowLayout& layout() const { return encoder_.layout(); }
  // The most rows that are placed between two calls of `packed`.
  int64_t max_rows() const;

  // Asks place(is_for_validation) where each labelled row goes, in order, and
  // passes over it on null. Calls `packed` when the rows placed so far are
  // written. Use none of them unless the whole read succeeds.
  absl::Status Read(int piece, const Interrupted& interrupted,
                    absl::FunctionRef<float*(bool)> place,
                    absl::FunctionRef<absl::Status()> packed);

 private:
  const Storage& storage_;
  const Files files_;
  const ValidationSplit split_;
  PieceReader reader_;
  RowEncoder encoder_;
  std::vector<std::string> columns_;
};

}  // namespace lockstep
