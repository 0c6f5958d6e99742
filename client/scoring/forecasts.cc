#include "client/scoring/forecasts.h"

#include <algorithm>
#include <cmath>

#include "absl/status/status_macros.h"
#include "absl/strings/str_join.h"
#include "client/scoring/label_columns.h"
#include "client/scoring/series_input.h"
#include "common/base/messages.h"

namespace lockstep::client {
namespace {

void AppendValue(const AddedColumn& from, size_t row, AddedColumn& to) {
  std::visit(
      [&]<typename Values>(Values& values) {
        const int width = std::max(from.width, 1);
        const auto first = std::get<Values>(from.values).begin() + row * width;
        values.insert(values.end(), first, first + width);
      },
      to.values);
  to.present.push_back(from.present[row]);
}

// Watches for windows in which the label's own past is missing. An imputed
// value is a poor substitute for the latest label, so the user gets a note. A
// window without any label gives no prediction at all.
class MissingLabelCheck {
 public:
  explicit MissingLabelCheck(const Predictor& predictor);

  // Counts such windows, and sets those without any label to null.
  void Check(std::vector<const float*>& windows);
  void Report(const InputFiles& inputs) const;

 private:
  // One of the outputs that read their own past.
  struct Watched {
    std::string label;
    int64_t offset =
        0;  // In a packed row. All its labels are missing together.
    int64_t without_labels = 0;
    int64_t without_latest = 0;
  };

  const v1::WindowEncoding& window_;
  const int64_t width_;
  std::vector<Watched> outputs_;
};

MissingLabelCheck::MissingLabelCheck(const Predictor& predictor)
    : window_(predictor.info().encoding().window()),
      width_(predictor.encoder().layout().width()) {
  const v1::Encoding& encoding = predictor.info().encoding();
  int64_t offset = predictor.encoder().layout().label();
  for (const Target& output : TargetsOf(encoding)) {
    if (ReadsOwnPast(encoding, output)) {
      const auto quote = [](std::string* out, const v1::Label* label) {
        *out += Quoted(label->column());
      };
      outputs_.push_back({absl::StrJoin(output.labels, " or ", quote), offset});
    }
    if (!output.labels[0]->has_reconstructs())
      offset += output.count / window_.horizon();
  }
}

void MissingLabelCheck::Check(std::vector<const float*>& windows) {
  const int64_t last = window_.length() - 1;
  for (Watched& output : outputs_) {
    for (const float*& window : windows) {
      if (!window) continue;
      int64_t row = last;
      while (row >= 0 && std::isnan(window[row * width_ + output.offset]))
        --row;
      if (row < last)
        ++(row < 0 ? output.without_labels : output.without_latest);
      if (row < 0) window = nullptr;
    }
  }
}

void MissingLabelCheck::Report(const InputFiles& inputs) const {
  for (const Watched& output : outputs_) {
    if (output.without_labels > 0) {
      inputs.Note({absl::StrFormat(
          "left %s empty, since the rows before have no %s at all",
          Counted(output.without_labels, "prediction"), output.label)});
    }
    if (output.without_latest > 0) {
      inputs.Note({absl::StrFormat(
          "for %s the latest %s is empty, and %s stands in; to see ahead, "
          "end the data at the last known row and use --forecast",
          Counted(output.without_latest, "prediction"), output.label,
          window_.carry_forward() ? "the one before" : "its mean")});
    }
  }
}

}  // namespace

absl::StatusOr<int64_t> WriteSeriesRows(const InputFiles& inputs,
                                        Predictor& predictor,
                                        const std::vector<std::string>& kept,
                                        std::vector<AddedColumn> added,
                                        TableWriter& writer) {
  MissingLabelCheck labels(predictor);
  int64_t rows = 0;
  int64_t empty = 0;
  ABSL_RETURN_IF_ERROR(
      SeriesInput(inputs, predictor.encoder())
          .ForEachRow(kept,
                      [&](const Batch& batch,
                          std::vector<const float*> windows) -> absl::Status {
                        labels.Check(windows);
                        rows += batch.rows();
                        empty += std::ranges::count(windows, nullptr);
                        ABSL_RETURN_IF_ERROR(predictor.PredictPacked(
                            windows, absl::MakeSpan(added)));
                        return writer.Write(batch, added);
                      }));
  labels.Report(inputs);
  if (rows > 0 && empty == rows) {
    inputs.Note({absl::StrFormat(
        "no row has the %s before it that a prediction needs; --forecast gives "
        "the values after the last row",
        Counted(inputs.info().encoding().window().length(), "row"))});
  }
  return rows;
}

absl::StatusOr<int64_t> WriteForecast(const InputFiles& inputs,
                                      Predictor& predictor,
                                      std::vector<AddedColumn> added,
                                      TableWriter& writer) {
  const v1::WindowEncoding& window = predictor.info().encoding().window();
  if (added.empty()) {
    return BadInput(
        "--forecast: the model only reconstructs its input; leave out this "
        "flag");
  }
  SeriesInput input(inputs, predictor.encoder());
  ABSL_ASSIGN_OR_RETURN(const std::vector<LastWindow> all, input.LastWindows());
  std::vector<const float*> windows(all.size());
  std::ranges::transform(all, windows.begin(), &LastWindow::rows);
  const int64_t too_short = std::ranges::count(windows, nullptr);
  if (too_short == std::ssize(all)) {
    return BadInput(
        "--forecast: needs the last %s of a series, and none has that many",
        Counted(window.length(), "row"));
  }
  if (too_short > 0) {
    inputs.Note(
        {absl::StrFormat("no forecast for %s of the series, for lack of %s",
                         Grouped(too_short), Counted(window.length(), "row"))});
  }

  MissingLabelCheck labels(predictor);
  labels.Check(windows);
  labels.Report(inputs);

  std::vector<AddedColumn> columns;
  for (const std::string& column : window.group_by())
    columns.push_back({column, std::vector<std::string>()});
  const size_t steps = columns.size();
  columns.push_back({"steps_ahead", std::vector<int64_t>()});
  if (std::ranges::count(columns, added[0].name, &AddedColumn::name) > 0) {
    return BadInput(
        "--prediction-column: the forecast already has a column %s; choose "
        "another name",
        Quoted(added[0].name));
  }
  // The predictor has a set of columns for each step. The output has one set,
  // and a row for each step.
  const size_t per_step = added.size() / window.horizon();
  columns.insert(columns.end(), added.begin(), added.begin() + per_step);

  ABSL_RETURN_IF_ERROR(predictor.PredictPacked(windows, absl::MakeSpan(added)));
  for (size_t series = 0; series < all.size(); ++series) {
    for (int64_t step = 0; step < window.horizon(); ++step) {
      for (size_t i = 0; i < steps; ++i) {
        std::get<std::vector<std::string>>(columns[i].values)
            .push_back(all[series].key[i]);
      }
      std::get<std::vector<int64_t>>(columns[steps].values).push_back(step + 1);
      for (size_t i = 0; i < per_step; ++i) {
        AppendValue(added[step * per_step + i], series, columns[steps + 1 + i]);
      }
    }
  }
  ABSL_RETURN_IF_ERROR(writer.Write(columns));
  return columns.back().present.size();
}

}  // namespace lockstep::client
