#include "client/scoring/series_input.h"

#include <algorithm>
#include <utility>

#include "absl/status/status_macros.h"
#include "client/scoring/label_columns.h"
#include "common/base/messages.h"
#include "common/data/batch/blank_columns.h"

namespace lockstep::client {
namespace {

// One batch that ScanSeries() has read.
struct SeriesBatch {
  // It starts with the SeriesColumns().
  Batch& values;
  // Null if no label is read.
  Batch* labels;
  // Where the kept columns are in `values`.
  const std::vector<int>& kept_columns;
};

absl::Status ScanSeries(
    const InputFiles& inputs, const RowEncoder& encoder, SeriesLabels labels,
    const std::vector<std::string>& kept,
    absl::FunctionRef<absl::Status(const SeriesBatch&)> visit) {
  const v1::Encoding& encoding = inputs.info().encoding();
  return inputs.ForEachFile([&](TableFile& file) -> absl::Status {
    std::vector<std::string> names = SeriesColumns(encoding.window(), encoder);
    std::vector<int> label_columns;
    if (labels == SeriesLabels::kAll) {
      label_columns = AddLabelColumns(inputs, file, names);
    } else if (labels == SeriesLabels::kOwnPast) {
      label_columns = AddOwnPastColumns(encoding, names);
    }
    const bool with_labels = labels == SeriesLabels::kAll ||
                             std::ranges::count(label_columns, kBlankColumn) <
                                 std::ssize(label_columns);
    const std::vector<int> kept_columns = IndexRange(names.size(), kept.size());
    ABSL_ASSIGN_OR_RETURN(std::vector<int> columns, file.Find(names));
    ABSL_ASSIGN_OR_RETURN(const std::vector<int> more, FindKept(file, kept));
    columns.insert(columns.end(), more.begin(), more.end());
    return file.Scan(columns, {}, [&](Batch& batch) {
      if (!with_labels) return visit({batch, nullptr, kept_columns});
      Batch own = OnlyOrBlank(batch, label_columns);
      return visit({batch, &own, kept_columns});
    });
  });
}

// Reads only the key columns, to learn whether each series is in the order of
// time. Fails if one is not and the data is too large to sort.
absl::StatusOr<OrderCheck> CheckOrder(const InputFiles& inputs,
                                      const RowEncoder& encoder) {
  const v1::WindowEncoding& window = inputs.info().encoding().window();
  std::vector<std::string> keys = KeyColumns(window);
  // Without keys the rows must still be counted, so that a second file is
  // refused before anything is written.
  if (keys.empty()) keys.push_back(encoder.Columns().front());
  OrderCheck order(window);
  ABSL_RETURN_IF_ERROR(inputs.ForEachFile([&](TableFile& file) -> absl::Status {
    // Report a missing feature now, and not after a whole pass.
    ABSL_RETURN_IF_ERROR(file.Find(encoder.Columns()).status());
    ABSL_ASSIGN_OR_RETURN(const std::vector<int> columns, file.Find(keys));
    return file.Scan(columns, {}, [&](Batch& batch) -> absl::Status {
      ABSL_RETURN_IF_ERROR(order.Add(batch, 0));
      if (order.disorder().empty()) return absl::OkStatus();
      if (CheckSeriesSize(order.keys().rows(), encoder.layout().width()).ok())
        return absl::OkStatus();
      return BadInput(
          "data.window.order_by: %s is no later than the row before it in its "
          "series, and the data is too large to sort in memory (1 GiB); put "
          "each series in the order of time, within and across the files",
          order.disorder());
    });
  }));
  return order;
}

}  // namespace

absl::Status ReadSeries(const InputFiles& inputs, const RowEncoder& encoder,
                        SeriesLabels labels, SeriesTable& table) {
  ABSL_RETURN_IF_ERROR(
      ScanSeries(inputs, encoder, labels, {}, [&](const SeriesBatch& batch) {
        return table.Add(batch.values, batch.labels);
      }));
  ABSL_RETURN_IF_ERROR(table.Sort());
  inputs.Note(table.index().notes());
  return absl::OkStatus();
}

absl::Status SeriesInput::Prepare() {
  const v1::Encoding& encoding = inputs_.info().encoding();
  ABSL_ASSIGN_OR_RETURN(const OrderCheck order, CheckOrder(inputs_, encoder_));
  if (!order.disorder().empty()) {
    table_ = std::make_unique<SeriesTable>(encoding, encoder_);
    return ReadSeries(inputs_, encoder_, SeriesLabels::kOwnPast, *table_);
  }
  inputs_.Note(order.Notes());
  stream_ = std::make_unique<SeriesStream>(encoding.window(), encoder_);
  return absl::OkStatus();
}

const float* SeriesInput::WindowEndingAt(int64_t position,
                                         const Series& series) const {
  const int64_t start = position - inputs_.info().encoding().window().length();
  return start >= series.begin ? table_->RowAt(start) : nullptr;
}

absl::Status SeriesInput::ForEachRow(const std::vector<std::string>& kept,
                                     Visitor visit) {
  ABSL_RETURN_IF_ERROR(Prepare());
  // A table has its labels already.
  const auto wanted = stream_ ? SeriesLabels::kOwnPast : SeriesLabels::kNone;
  int64_t row = 0;
  return ScanSeries(
      inputs_, encoder_, wanted, kept,
      [&](const SeriesBatch& batch) -> absl::Status {
        auto& [values, labels, kept_columns] = batch;
        if (stream_) {
          ABSL_ASSIGN_OR_RETURN(auto windows, stream_->Add(values, labels));
          return visit(values.Only(kept_columns), std::move(windows));
        }
        const SeriesIndex& index = table_->index();
        if (row + values.rows() > index.rows())
          return BadInput("%s changed while it was read", values.file());
        std::vector<const float*> windows(values.rows());
        for (const float*& window : windows) {
          const int64_t position = index.positions()[row++];
          window = WindowEndingAt(
              position, *std::ranges::upper_bound(index.series(), position, {},
                                                  &Series::end));
        }
        return visit(values.Only(kept_columns), std::move(windows));
      });
}

absl::StatusOr<std::vector<LastWindow>> SeriesInput::LastWindows() {
  ABSL_RETURN_IF_ERROR(Prepare());
  if (stream_) {
    ABSL_RETURN_IF_ERROR(
        ScanSeries(inputs_, encoder_, SeriesLabels::kOwnPast, {},
                   [&](const SeriesBatch& batch) {
                     return stream_->Add(batch.values, batch.labels).status();
                   }));
    return stream_->LastWindows();
  }
  std::vector<LastWindow> windows;
  for (const Series& series : table_->index().series())
    windows.push_back({series.key, WindowEndingAt(series.end, series)});
  return windows;
}

}  // namespace lockstep::client
