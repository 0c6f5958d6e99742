#include "common/data/pieces/packed_reader.h"

#include <algorithm>

#include "absl/status/status_macros.h"
#include "common/data/paths/limits.h"
#include "common/data/spec/image_options.h"

namespace lockstep {

std::vector<std::string> PlannedColumns(const DataConfig& config,
                                        const v1::Plan& plan, DataSet set) {
  std::vector<std::string> columns =
      ValueColumns(plan.encoding(), config.WeightColumns());
  // The fit made the training set's checksums, before these were left out.
  if (set == kTrainSet) {
    columns.insert(columns.end(), plan.empty_columns().begin(),
                   plan.empty_columns().end());
    AddSplitColumn(plan.split(), columns);
  }
  return columns;
}

PackedReader::PackedReader(const Storage& storage, const DataConfig& config,
                           const v1::Plan& plan, DataSet set,
                           TextVectors* vectors)
    : storage_(storage),
      set_(set),
      has_images_(HasImages(plan.encoding())),
      split_(config, plan.train().labelled_rows(), plan.split()),
      columns_(PlannedColumns(config, plan, set)),
      reader_(storage, config, PlannedFiles(plan, set),
              PlannedFiles(plan, LabelSetOf(set))),
      encoder_(plan.encoding(), config.WeightColumns(), vectors) {}

int64_t PackedReader::max_rows() const {
  // Rows are written a column at a time, so they should fit in a core's cache.
  // Images are decoded side by side.
  return std::max<int64_t>((128 << 10) / layout().width(),
                           has_images_ ? kImagesAtOnce : 1);
}

void PackedReader::PackForTraining(int threads) {
  encoder_.DecodeImagesOn(threads);
  encoder_.AugmentIf([this](int row) -> bool { return trains_[row]; });
}

absl::Status PackedReader::Read(int piece, const Interrupted& interrupted,
                                absl::FunctionRef<float*(bool)> destination,
                                absl::FunctionRef<absl::Status()> packed) {
  const IndexedPiece& planned = reader_.pieces()[piece];
  int64_t labelled = planned.labelled_before;
  const int64_t end = labelled + planned.piece->labelled_rows();
  const auto next = [&](int row) -> float* {
    const int64_t before = labelled++;
    if (before >= end) return nullptr;
    trains_[row] = set_ == kTrainSet && !split_.IsValidation(before, row);
    return destination(!trains_[row]);
  };
  ABSL_RETURN_IF_ERROR(reader_.Read(
      piece, columns_, interrupted,
      [&](Batch& values, Batch& labels) -> absl::Status {
        for (int64_t begin = 0; begin < values.rows(); begin += max_rows()) {
          Batch some_values = values.Slice(begin, max_rows());
          Batch some_labels = labels.Slice(begin, max_rows());
          trains_.resize(some_values.rows());
          if (set_ == kTrainSet)
            ABSL_RETURN_IF_ERROR(split_.Read(some_values, columns_));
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
