#include "absl/status/status_macros.h"
#include "common/data/features/row_encoder.h"
#include "common/data/scan/task_context.h"
#include "common/data/scan/task_kinds.h"
#include "common/data/series/series_table.h"

namespace lockstep {
namespace {

absl::Status TryWindows(TaskContext& context, RowEncoder& encoder,
                        const std::vector<std::string>& columns) {
  SeriesTable table(context.task().try_encoding(), encoder);
  for (int piece = 0; piece < context.pieces(); ++piece) {
    ABSL_RETURN_IF_ERROR(context.Read(
        piece, columns,
        [&](Batch& values, Batch& labels) {
          return table.Add(values, &labels);
        },
        context.piece(piece).mutable_checksum()));
  }
  ABSL_RETURN_IF_ERROR(table.Sort());
  *context.result().mutable_windows() =
      table.Cut(context.spec().window(), context.spec().validation_split())
          .counts;
  return absl::OkStatus();
}

absl::Status TryRows(TaskContext& context, RowEncoder& encoder,
                     const std::vector<std::string>& columns) {
  // Every row is written over the last.
  std::vector<float> scratch(encoder.layout().width());
  for (int piece = 0; piece < context.pieces(); ++piece) {
    ABSL_RETURN_IF_ERROR(context.OpenChecked(piece).status());
    // The files of data.validation have had no survey to count their rows.
    const bool counted = context.piece(piece).has_labelled_rows();
    const auto encode = [&](Batch& values, Batch& labels) {
      int64_t labelled = 0;
      absl::Status packed = encoder.PackLabelled(values, labels, [&](int row) {
        context.TakeRow(piece, row);
        ++labelled;
        return scratch.data();
      });
      if (!counted) context.CountRows(piece, labelled, values.rows());
      return packed;
    };
    ABSL_RETURN_IF_ERROR(context.ReadAndSeal(piece, columns, encode));
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status RunEncodingTask(TaskContext& context) {
  const v1::Encoding& encoding = context.task().try_encoding();
  const v1::DataSpec& spec = context.spec();
  const std::vector<std::string> weights = context.config().WeightColumns();
  RowEncoder encoder(encoding, weights);
  encoder.CheckAgainstTraining();
  encoder.CountValues(context.config().counts_new_values,
                      context.storage().options().cache_folder);
  const std::vector<std::string> columns = ValueColumns(encoding, weights);
  ABSL_RETURN_IF_ERROR(spec.has_window() ? TryWindows(context, encoder, columns)
                                         : TryRows(context, encoder, columns));
  *context.result().mutable_unseen() = encoder.unseen().counts();
  encoder.SaveNewValues(context.result());
  return absl::OkStatus();
}

}  // namespace lockstep
