#include "common/data/series/series_direction.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/status/status_macros.h"
#include "common/base/messages.h"
#include "common/data/columns/time_names.h"
#include "common/data/series/series_keys.h"
#include "common/data/spec/input_specs.h"

namespace lockstep {
namespace {

// How often the time goes forward from one row to the next, and how often back.
struct StepDirections {
  int64_t forward = 0;
  int64_t back = 0;

  bool RunForwards() const { return forward > 4 * back; }
  bool RunBackwards(int at_least) const {
    return back >= at_least && back > 4 * forward;
  }
};

// One column, read as times in one way.
class TimeColumn {
 public:
  // Without an `order`, the times are plain numbers, of which none is below
  // `least`.
  TimeColumn(int column, std::optional<v1::DateOrder> order, double least = 0)
      : column_(column), least_(least) {
    if (order) calendar_.set_order(*order);
  }

  // False if the column cannot be read in this way.
  bool Add(Batch& batch, const std::vector<int32_t>& series) {
    const absl::StatusOr<Times> times = Read(batch);
    for (size_t row = 0; times.ok() && row < series.size(); ++row) {
      const std::optional<double> now = (*times)[row];
      if (!now) continue;
      if (series[row] >= std::ssize(series_)) series_.resize(series[row] + 1);
      auto& [steps, latest] = series_[series[row]];
      const double before = std::exchange(latest, now).value_or(*now);
      if (*now == before) continue;
      ++(*now > before ? steps.forward : steps.back);
      ++(*now > before ? all_.forward : all_.back);
    }
    return times.ok();
  }

  int column() const { return column_; }
  bool RunsBackwards() const {
    // One short series among many may do so by chance.
    return all_.RunBackwards(2) ||
           std::ranges::any_of(series_, [](const Series& series) {
             return series.steps.RunBackwards(12);
           });
  }
  // The hours of each day may run forwards while the days do not.
  bool RunsForwards() const {
    return has_days_ && all_.RunForwards() && !RunsBackwards();
  }

 private:
  using Times = std::vector<std::optional<double>>;
  struct Series {
    StepDirections steps;
    std::optional<double> latest;
  };

  absl::StatusOr<Times> Read(Batch& batch) {
    Times times(batch.rows());
    if (!calendar_.has_order()) {
      ABSL_ASSIGN_OR_RETURN(const auto cells, batch.Cells(column_));
      for (size_t row = 0; row < cells.size(); ++row) {
        if (cells[row].number < least_) return absl::OutOfRangeError("");
        if (cells[row].IsNumber()) times[row] = cells[row].number;
      }
      has_days_ = true;
      return times;
    }
    ABSL_ASSIGN_OR_RETURN(
        const auto timestamps,
        batch.Timestamps(column_, batch.AllRows(), calendar_));
    for (size_t row = 0; row < timestamps.size(); ++row) {
      const Timestamp& timestamp = timestamps[row];
      if (!timestamp.second) continue;
      has_days_ |= timestamp.day.has_value();
      times[row] = timestamp.UnixSeconds() + timestamp.fraction;
    }
    return times;
  }

  int column_;  // In the batches.
  double least_;
  v1::Calendar calendar_;
  bool has_days_ = false;
  StepDirections all_;
  std::vector<Series> series_;
};

}  // namespace

absl::Status CheckOldestFirst(TableFile& file, const v1::DataSpec& spec,
                              const Interrupted& interrupted) {
  if (!spec.has_window() || !spec.window().order_by().empty())
    return absl::OkStatus();
  v1::WindowEncoding window;
  *window.mutable_group_by() = spec.window().group_by();
  window.set_merge_spellings(spec.merge_spellings());
  // A missing column gets a better message when the series is read.
  absl::StatusOr<std::vector<int>> columns = file.Find(KeyColumns(window));
  if (!columns.ok()) return absl::OkStatus();

  absl::flat_hash_set<std::string> spreadsheet_dates;
  for (const v1::InputSpec& input : InputsOf(spec)) {
    spreadsheet_dates.insert(input.spreadsheet_dates().begin(),
                             input.spreadsheet_dates().end());
  }
  // Every way in which some column might tell the time.
  std::vector<TimeColumn> times;
  for (int i = 0; i < std::ssize(file.columns()); ++i) {
    const ColumnType type = file.TypeOf(i);
    const int in_batch = std::ssize(*columns);
    const size_t before = times.size();
    // Any numbers may fall, so only their name or the job makes them times.
    const std::string& name = file.columns()[i];
    const std::optional<double> least = spreadsheet_dates.contains(name)
                                            ? std::optional<double>(-INFINITY)
                                            : LeastTimeForName(name);
    if (least) times.emplace_back(in_batch, std::nullopt, *least);
    for (const auto order : {v1::DAY_FIRST, v1::MONTH_FIRST, v1::YEAR_FIRST}) {
      if (type == ColumnType::kText || type == ColumnType::kTimestamp)
        times.emplace_back(in_batch, order);
    }
    if (times.size() > before) columns->push_back(i);
  }
  SeriesKeys keys(window);
  const absl::Status read =
      file.Scan(*columns, {.interrupted = interrupted}, [&](Batch& batch) {
        absl::Status status = keys.Read(batch, 0);
        if (!status.ok()) return status;
        for (TimeColumn& time : std::exchange(times, {})) {
          if (time.Add(batch, keys.ids())) times.push_back(std::move(time));
        }
        // With no candidate left, the rest of the file need not be read.
        return times.empty() ? absl::CancelledError() : absl::OkStatus();
      });
  if (times.empty()) return absl::OkStatus();
  ABSL_RETURN_IF_ERROR(read);

  const auto backwards =
      std::ranges::find_if(times, &TimeColumn::RunsBackwards);
  if (backwards == times.end() ||
      std::ranges::any_of(times, &TimeColumn::RunsForwards))
    return absl::OkStatus();
  return BadInput(
      "data.window: the dates in the column %s of %s run backwards, but a "
      "window takes the rows as they come; put the oldest row first, or train "
      "with that column under data.window.order_by",
      Quoted(file.columns()[(*columns)[backwards->column()]]), file.path());
}

}  // namespace lockstep
