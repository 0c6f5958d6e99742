#include <algorithm>

#include "absl/status/status_macros.h"
#include "common/data/scan/task_context.h"
#include "common/data/scan/task_kinds.h"
#include "common/data/series/series_direction.h"
#include "common/data/storage/fingerprint.h"

namespace lockstep {
namespace {

// Rows are paired with the labels of data.labels_from by their numbers, so each
// piece's rows must be known. The labels' pieces also get their checksums here,
// because no later task reads them by themselves.
absl::Status CountRowsForPairing(TaskContext& context, TableFile& table,
                                 v1::DataFile& file) {
  const bool labels = context.task().outline().labels();
  for (v1::Piece& piece : *file.mutable_pieces()) {
    if (piece.has_rows() && !labels) continue;
    ABSL_ASSIGN_OR_RETURN(const std::vector<int> columns,
                          labels
                              ? table.Find(LabelFileColumns(context.config()))
                              : std::vector<int>());
    int64_t rows = 0;
    ABSL_RETURN_IF_ERROR(
        table.Scan(columns,
                   {piece, labels ? piece.mutable_checksum() : nullptr,
                    context.interrupted()},
                   [&](Batch& batch) {
                     rows += batch.rows();
                     return absl::OkStatus();
                   }));
    piece.set_rows(rows);
  }
  return absl::OkStatus();
}

// Whether some image input's column holds paths.
bool NamesImages(const TableFile& table, const DataConfig& config) {
  return std::ranges::any_of(config.inputs, [&](const InputConfig& input) {
    const int column = input.spec.has_image()
                           ? table.names().Find(input.spec.image().column())
                           : -1;
    return column >= 0 && table.FileFormOf(column) == FileForm::kPath;
  });
}

absl::Status OutlineFile(TaskContext& context, v1::DataFile& file) {
  const v1::OutlineTask& task = context.task().outline();
  const v1::DataSpec& spec = context.spec();
  const Interrupted& interrupted = context.interrupted();
  ABSL_ASSIGN_OR_RETURN(
      const auto table,
      OpenJobFile(context.storage(), context.config(), file, task.labels()));
  ABSL_RETURN_IF_ERROR(
      table->Outline({task.data_set_bytes(),
                      !task.labels() && NamesImages(*table, context.config())},
                     interrupted, file));
  ABSL_RETURN_IF_ERROR(CheckOldestFirst(*table, spec, interrupted));
  ABSL_ASSIGN_OR_RETURN(
      *file.mutable_fingerprint(),
      Fingerprint(context.storage(), file,
                  task.data_set_bytes() <= kMaxHashedBytes, interrupted));
  return spec.has_labels_from() ? CountRowsForPairing(context, *table, file)
                                : absl::OkStatus();
}

}  // namespace

absl::Status RunOutlineTask(TaskContext& context) {
  for (v1::DataFile& file : *context.result().mutable_files()->mutable_files())
    ABSL_RETURN_IF_ERROR(OutlineFile(context, file));
  return absl::OkStatus();
}

}  // namespace lockstep
