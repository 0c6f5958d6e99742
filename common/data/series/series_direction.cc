#include "common/data/series/series_direction.h"

#include <algorithm>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "common/base/messages.h"
#include "common/data/series/series_keys.h"

namespace lockstep {
namespace {

// The steps from row to row in which the time changes.
struct Steps {
  int64_t forward = 0;
  int64_t back = 0;

  bool RunForwards() const { return forward > 4 * back; }
  bool RunBackwards(int at_least) const {
    return back >= at_least && back > 4 * forward;
  }
};

// One column, read as times in one way.
class Clock {
 public:
  // Without an `order`, the times are plain numbers, of which none is below
  // `least`.
  Clock(int column, std::optional<v1::DateOrder> order, double least = 0)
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
    Steps steps;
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
        const auto moments,
        batch.Timestamps(column_, batch.AllRows(), calendar_));
    for (size_t row = 0; row < moments.size(); ++row) {
      const Timestamp& moment = moments[row];
      if (!moment.second) continue;
      has_days_ |= moment.day.has_value();
      times[row] = moment.UnixSeconds() + moment.fraction;
    }
    return times;
  }

  int column_;  // In the batches.
  double least_;
  v1::Calendar calendar_;
  bool has_days_ = false;
  Steps all_;
  std::vector<Series> series_;
};

// Any numbers may fall, so only a column's name or the job makes them times.
// Returns the least that such times can be.
std::optional<double> LeastTime(const std::string& column,
                                const v1::DataSpec& spec) {
  constexpr std::string_view kNames[] = {"date", "datetime", "timestamp",
                                         "year"};
  const std::string name = absl::AsciiStrToLower(column);
  if (std::ranges::count(kNames, name) > 0 ||
      std::ranges::count(spec.spreadsheet_dates(), column) > 0)
    return -INFINITY;
  // A time_left may count down, but is no spreadsheet's date, 20260301 or Unix
  // time.
  if (absl::StrContains(name, "date") || name == "day") return 30'000;
  if (absl::StrContains(name, "time") || name == "ts") return 19'000'101;
  return std::nullopt;
}

}  // namespace

absl::Status CheckOldestFirst(TableFile& file, const v1::DataSpec& spec,
                              const Interrupted& interrupted) {
  if (!spec.has_window() || !spec.window().order_by().empty())
    return absl::OkStatus();
  v1::WindowEncoding window;
  *window.mutable_group_by() = spec.window().group_by();
  window.set_merge_spellings(spec.merge_spellings());
  // Whoever reads the series says better which column is missing.
  absl::StatusOr<std::vector<int>> columns = file.Find(KeyColumns(window));
  if (!columns.ok()) return absl::OkStatus();

  std::vector<Clock> clocks;
  for (int i = 0; i < std::ssize(file.columns()); ++i) {
    const ColumnType type = file.TypeOf(i);
    const int place = std::ssize(*columns);
    const size_t before = clocks.size();
    if (const auto least = LeastTime(file.columns()[i], spec))
      clocks.emplace_back(place, std::nullopt, *least);
    for (const auto order : {v1::DAY_FIRST, v1::MONTH_FIRST, v1::YEAR_FIRST}) {
      if (type == ColumnType::kText || type == ColumnType::kTimestamp)
        clocks.emplace_back(place, order);
    }
    if (clocks.size() > before) columns->push_back(i);
  }
  SeriesKeys keys(window);
  const absl::Status read =
      file.Scan(*columns, {.interrupted = interrupted}, [&](Batch& batch) {
        absl::Status status = keys.Read(batch, 0);
        if (!status.ok()) return status;
        for (Clock& clock : std::exchange(clocks, {})) {
          if (clock.Add(batch, keys.ids())) clocks.push_back(std::move(clock));
        }
        return clocks.empty() ? absl::CancelledError() : absl::OkStatus();
      });
  if (clocks.empty()) return absl::OkStatus();
  ABSL_RETURN_IF_ERROR(read);

  const auto backwards = std::ranges::find_if(clocks, &Clock::RunsBackwards);
  if (backwards == clocks.end() ||
      std::ranges::any_of(clocks, &Clock::RunsForwards))
    return absl::OkStatus();
  return BadInput(
      "data.window: the dates in the column %s of %s run backwards, but a "
      "window takes the rows as they come; put the oldest row first, or train "
      "with that column under data.window.order_by",
      Quoted(file.columns()[(*columns)[backwards->column()]]), file.path());
}

}  // namespace lockstep
