#include "client/forecasts.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "absl/status/status_macros.h"
#include "common/text/messages.h"

namespace lockstep::client {
namespace {

void AppendValue(const AddedColumn& from, size_t row, AddedColumn& to) {
  std::visit(
      [&]<typename Values>(Values& values) {
        values.push_back(std::get<Values>(from.values)[row]);
      },
      to.values);
  to.present.push_back(from.present[row]);
}

// A gap is filled with the mean, which is a poor stand-in for the latest value
// of what is forecast, and none at all for its whole past.
void CheckPastLabels(const Predictor& predictor,
                     std::vector<const float*>& windows) {
  const v1::Encoding& encoding = predictor.info().encoding();
  if (!ReadsOwnPast(encoding)) return;
  const RowLayout& layout = predictor.encoder().layout();
  const int64_t last = encoding.window().length() - 1;
  int64_t blind = 0;
  int64_t stale = 0;
  for (const float*& window : windows) {
    if (!window) continue;
    int64_t row = last;
    while (row >= 0 &&
           std::isnan(window[row * layout.width() + layout.label()]))
      --row;
    if (row < last) ++(row < 0 ? blind : stale);
    if (row < 0) window = nullptr;
  }
  const std::string label = Quoted(encoding.label().column());
  if (blind > 0) {
    PrintNotes({absl::StrFormat(
        "left %s empty, since the rows before have no %s at all",
        Counted(blind, "prediction"), label)});
  }
  if (stale > 0) {
    PrintNotes({absl::StrFormat(
        "for %s the latest %s is empty, and its mean stands in; to see ahead, "
        "end the data at the last known row and use --forecast",
        Counted(stale, "prediction"), label)});
  }
}

}  // namespace

bool ReadsOwnPast(const v1::Encoding& encoding) {
  return !encoding.label().has_classes() &&
         std::ranges::all_of(
             LabelColumns(encoding), [&](const std::string& label) {
               return std::ranges::count(FeatureColumns(encoding), label) > 0;
             });
}

absl::Status ReadSeries(const ModelSession& session, bool with_labels,
                        SeriesTable& table) {
  std::vector<std::string> names = table.Columns();
  const std::vector<std::string> labels =
      LabelColumns(session.info().encoding());
  std::vector<int> label_columns(labels.size());
  std::iota(label_columns.begin(), label_columns.end(), names.size());
  if (with_labels) names.insert(names.end(), labels.begin(), labels.end());
  ABSL_RETURN_IF_ERROR(
      session.ForEachFile([&](TableFile& file) -> absl::Status {
        ABSL_ASSIGN_OR_RETURN(const std::vector<int> columns, file.Find(names));
        return file.Scan(columns, {}, [&](Batch& batch) {
          if (!with_labels) return table.Add(batch, nullptr);
          Batch own = batch.Only(label_columns);
          return table.Add(batch, &own);
        });
      }));
  ABSL_RETURN_IF_ERROR(table.Sort());
  PrintNotes(table.index().notes());
  return absl::OkStatus();
}

std::vector<const float*> WindowsBeforeRows(const SeriesTable& table,
                                            const Predictor& predictor) {
  const int64_t length = predictor.info().encoding().window().length();
  const SeriesIndex& index = table.index();
  std::vector<const float*> windows(index.rows());
  for (int64_t row = 0; row < index.rows(); ++row) {
    const int64_t position = index.positions()[row];
    const Series& series =
        *std::ranges::upper_bound(index.series(), position, {}, &Series::end);
    if (position - length >= series.begin)
      windows[row] = table.RowAt(position - length);
  }
  CheckPastLabels(predictor, windows);
  return windows;
}

absl::StatusOr<std::vector<AddedColumn>> Forecast(
    const SeriesTable& table, Predictor& predictor,
    std::vector<AddedColumn> predictions) {
  const v1::WindowEncoding& window = predictor.info().encoding().window();
  const std::vector<Series>& all = table.index().series();
  std::vector<const float*> windows;
  windows.reserve(all.size());
  for (const Series& series : all) {
    windows.push_back(series.end - window.length() >= series.begin
                          ? table.RowAt(series.end - window.length())
                          : nullptr);
  }
  const int64_t too_short = std::ranges::count(windows, nullptr);
  if (too_short == std::ssize(all)) {
    return BadInput(
        "--forecast: needs the last %s of a series, and none has that many",
        Counted(window.length(), "row"));
  }
  if (too_short > 0) {
    PrintNotes(
        {absl::StrFormat("no forecast for %s of the series, for lack of %s",
                         Grouped(too_short), Counted(window.length(), "row"))});
  }

  CheckPastLabels(predictor, windows);

  std::vector<AddedColumn> columns;
  for (const std::string& column : window.group_by())
    columns.push_back({column, std::vector<std::string>()});
  const size_t steps = columns.size();
  columns.push_back({"steps_ahead", std::vector<int64_t>()});
  if (std::ranges::count(columns, predictions[0].name, &AddedColumn::name) >
      0) {
    return BadInput(
        "--prediction-column: the forecast already has a column %s; choose "
        "another name",
        Quoted(predictions[0].name));
  }
  const size_t per_step = predictions.size() / window.horizon();
  columns.insert(columns.end(), predictions.begin(),
                 predictions.begin() + per_step);

  ABSL_RETURN_IF_ERROR(
      predictor.PredictPacked(windows, absl::MakeSpan(predictions)));
  for (size_t series = 0; series < all.size(); ++series) {
    for (int64_t step = 0; step < window.horizon(); ++step) {
      for (size_t i = 0; i < steps; ++i) {
        std::get<std::vector<std::string>>(columns[i].values)
            .push_back(all[series].key[i]);
      }
      std::get<std::vector<int64_t>>(columns[steps].values).push_back(step + 1);
      for (size_t i = 0; i < per_step; ++i) {
        AppendValue(predictions[step * per_step + i], series,
                    columns[steps + 1 + i]);
      }
    }
  }
  return columns;
}

}  // namespace lockstep::client
