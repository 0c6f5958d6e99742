#include "common/data/series/series_table.h"

#include <algorithm>
#include <cmath>

#include "absl/status/status_macros.h"
#include "common/base/messages.h"
#include "common/data/paths/limits.h"
#include "common/data/pieces/packed_reader.h"

namespace lockstep {

absl::Status CheckSeriesSize(int64_t rows, int64_t width) {
  // Sorting takes about as much memory for each row as this many values.
  constexpr int64_t kLeastWidth = 8;
  const int64_t most = kMaxHeldValues / std::max(width, kLeastWidth);
  if (rows <= most) return absl::OkStatus();
  return BadInput(
      "data.window: time series are held in memory, and these pass the limit "
      "of %s rows for their width (1 GiB); use fewer rows or columns",
      Grouped(most));
}

std::vector<std::string> SeriesColumns(const v1::WindowEncoding& window,
                                       const RowEncoder& encoder) {
  std::vector<std::string> columns = encoder.Columns();
  for (std::string& key : KeyColumns(window)) columns.push_back(std::move(key));
  return columns;
}

absl::Status PackSeriesRows(RowEncoder& encoder, Batch& values, Batch* labels,
                            absl::Span<float* const> rows) {
  return labels ? encoder.PackEveryRow(values, *labels, rows)
                : encoder.PackFeatures(values, values.AllRows(), rows);
}

absl::Status SeriesTable::Load(const Storage& storage, const DataConfig& config,
                               const v1::Plan& plan, DataSet set,
                               const Interrupted& interrupted) {
  const std::vector<std::string> columns = PlannedColumns(config, plan, set);
  PieceReader reader(storage, config, PlannedFiles(plan, set),
                     v1::DataFiles::default_instance());
  for (int piece = 0; piece < std::ssize(reader.pieces()); ++piece) {
    ABSL_RETURN_IF_ERROR(reader.Read(
        piece, columns, interrupted,
        [this](Batch& values, Batch& labels) { return Add(values, &labels); }));
  }
  return Sort();
}

absl::Status SeriesTable::Add(Batch& values, Batch* labels) {
  const int64_t before = index_.rows();
  ABSL_RETURN_IF_ERROR(CheckSeriesSize(before + values.rows(), width_));
  ABSL_RETURN_IF_ERROR(index_.Add(values, encoder_.Columns().size()));
  packed_.resize(index_.rows() * width_, NAN);
  std::vector<float*> rows(values.rows());
  for (int64_t i = 0; i < values.rows(); ++i)
    rows[i] = &packed_[(before + i) * width_];
  return PackSeriesRows(encoder_, values, labels, rows);
}

absl::Status SeriesTable::Sort() {
  ABSL_RETURN_IF_ERROR(index_.Sort());
  // In place: each swap puts one row where it belongs.
  std::vector<int32_t> goal = index_.positions();
  for (int64_t at = 0; at < index_.rows(); ++at) {
    while (goal[at] != at) {
      const auto row = packed_.begin() + at * width_;
      std::swap_ranges(row, row + width_, packed_.begin() + goal[at] * width_);
      std::swap(goal[at], goal[goal[at]]);
    }
  }
  for (const Series& series : index_.series()) {
    for (int64_t at = series.begin + 1; at < series.end; ++at)
      encoder_.layout().CarryForward(RowAt(at - 1), &packed_[at * width_]);
  }
  return absl::OkStatus();
}

Windows SeriesTable::Cut(const v1::WindowOptions& options,
                         double validation_share) const {
  return CutWindows(index_, options, validation_share,
                    [this](int64_t position) {
                      return encoder_.layout().IsLabelled(RowAt(position));
                    });
}

}  // namespace lockstep
