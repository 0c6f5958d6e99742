#include <utility>

#include "absl/status/status_macros.h"
#include "common/data/features/encoding_columns.h"
#include "common/data/features/table_fit.h"
#include "common/data/scan/task_context.h"
#include "common/data/scan/task_kinds.h"
#include "common/data/series/windows.h"

namespace lockstep {
namespace {

// The end of each time series is for validation, and only sorting shows where
// that is. So this reads the keys first, and returns whether each row, in the
// order of the files, is for training. It also counts the windows.
absl::StatusOr<std::vector<bool>> SplitSeries(TaskContext& context) {
  const v1::DataSpec& spec = context.spec();
  const v1::WindowEncoding& window = context.task().fit().window();
  SeriesIndex index(window);
  std::vector<bool> labelled;
  for (int piece = 0; piece < context.pieces(); ++piece) {
    ABSL_RETURN_IF_ERROR(
        context.Read(piece, KeyColumns(window),
                     [&](Batch& keys, Batch& label_batch) -> absl::Status {
                       ABSL_ASSIGN_OR_RETURN(const Labels labels,
                                             context.LabelsOf(label_batch));
                       labelled.resize(index.rows() + keys.rows());
                       for (const int row : labels.rows)
                         labelled[index.rows() + row] = true;
                       return index.Add(keys, 0);
                     }));
  }
  ABSL_RETURN_IF_ERROR(index.Sort());

  std::vector<bool> labelled_at(index.rows());
  for (int64_t row = 0; row < index.rows(); ++row)
    labelled_at[index.positions()[row]] = labelled[row];
  *context.result().mutable_windows() =
      CutWindows(index, spec.window(), spec.validation_split(),
                 [&](int64_t at) -> bool { return labelled_at[at]; })
          .counts;

  std::vector<bool> trains_at(index.rows());
  for (const Series& series : index.series()) {
    const int64_t split = ValidationStart(series, spec.validation_split());
    for (int64_t at = series.begin; at < split; ++at) trains_at[at] = true;
  }
  std::vector<bool> trains(index.rows());
  for (int64_t row = 0; row < index.rows(); ++row)
    trains[row] = trains_at[index.positions()[row]];
  return trains;
}

TableFit::Use UseFor(bool training) {
  return training ? TableFit::kTraining : TableFit::kValidation;
}

}  // namespace

absl::Status RunFitTask(TaskContext& context) {
  const v1::FitTask& task = context.task().fit();
  DataConfig config = context.config();
  config.scratch_folder = context.storage().options().cache_folder;
  TableFit fit(std::move(config), task);
  std::vector<std::string> columns = fit.Columns();
  std::vector<bool> series_trains;
  if (context.spec().has_window()) {
    ABSL_ASSIGN_OR_RETURN(series_trains, SplitSeries(context));
    // The checksums must cover the keys, which training reads too.
    for (std::string& key : KeyColumns(task.window()))
      columns.push_back(std::move(key));
  }
  size_t next_row = 0;
  for (int piece = 0; piece < context.pieces(); ++piece) {
    const auto add = [&](Batch& values, Batch& label_batch) -> absl::Status {
      ABSL_ASSIGN_OR_RETURN(const Labels labels, context.LabelsOf(label_batch));
      std::vector<TableFit::Use> uses(values.rows(), TableFit::kNone);
      for (const int row : labels.rows)
        uses[row] = UseFor(context.TakeRow(piece, row));
      // Time series have their own split, which covers unlabelled rows too.
      for (size_t row = 0; row < uses.size() && next_row < series_trains.size();
           ++row) {
        uses[row] = UseFor(series_trains[next_row++]);
      }
      return fit.Add(values, label_batch, labels, uses);
    };
    ABSL_RETURN_IF_ERROR(context.ReadAndSeal(piece, columns, add));
  }
  fit.Save(context.result());
  return absl::OkStatus();
}

}  // namespace lockstep
