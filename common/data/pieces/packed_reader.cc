#include "common/data/pieces/packed_reader.h"

#include <algorithm>
#include <array>
#include <utility>

#include "absl/status/status_macros.h"
#include "common/data/pieces/job_files.h"
#include "common/data/storage/fingerprint.h"

namespace lockstep {

absl::StatusOr<v1::Plan> LocatePlan(const Storage& storage,
                                    const v1::JobSpec& job, v1::Plan plan,
                                    const Interrupted& interrupted) {
  const std::array sets = {plan.mutable_train(), plan.mutable_validation(),
                           plan.mutable_train_labels(),
                           plan.mutable_validation_labels()};
  ABSL_ASSIGN_OR_RETURN(const JobFiles present,
                        ListJobFiles(storage, job.data()));
  for (size_t i = 0; i < sets.size(); ++i) {
    ABSL_ASSIGN_OR_RETURN(
        *sets[i], LocateFiles(storage, present.sets[i], std::move(*sets[i]),
                              interrupted));
  }
  return plan;
}

PackedReader::PackedReader(const Storage& storage, const v1::JobSpec& job,
                           const v1::Plan& plan, Files files,
                           TextVectors* vectors)
    : storage_(storage),
      files_(files),
      split_(job, plan.train().labelled_rows()),
      reader_(storage, job, files == kTrain ? plan.train() : plan.validation(),
              files == kTrain ? plan.train_labels() : plan.validation_labels()),
      encoder_(plan.encoding(), job.data().weight(), vectors),
      columns_(encoder_.Columns()) {
  if (files == kTrain) {
    columns_.insert(columns_.end(), plan.empty_columns().begin(),
                    plan.empty_columns().end());
  }
}

int64_t PackedReader::max_rows() const {
  // What fits a core's cache, since rows are written a column at a time.
  return std::max<int64_t>((128 << 10) / layout().width(), 1);
}

absl::Status PackedReader::Read(int piece, const Interrupted& interrupted,
                                absl::FunctionRef<float*(bool)> place,
                                absl::FunctionRef<absl::Status()> packed) {
  const PlacedPiece& planned = reader_.pieces()[piece];
  int64_t labelled = planned.labelled_before;
  const int64_t end = labelled + planned.piece->labelled_rows();
  const auto next = [&]() -> float* {
    const int64_t row = labelled++;
    if (row >= end) return nullptr;
    return place(files_ == kValidation || split_.IsValidation(row));
  };
  ABSL_RETURN_IF_ERROR(reader_.Read(
      piece, columns_, interrupted,
      [&](Batch& values, Batch& labels) -> absl::Status {
        for (int64_t begin = 0; begin < values.rows(); begin += max_rows()) {
          Batch some_values = values.Slice(begin, max_rows());
          Batch some_labels = labels.Slice(begin, max_rows());
          ABSL_RETURN_IF_ERROR(encoder_.PackLabelled(some_values, some_labels,
                                                     next, interrupted));
          ABSL_RETURN_IF_ERROR(packed());
        }
        return absl::OkStatus();
      }));
  return labelled == end ? absl::OkStatus()
                         : storage_.ChangedError(*planned.file);
}

}  // namespace lockstep
