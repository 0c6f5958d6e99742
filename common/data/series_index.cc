#include "common/data/series_index.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <optional>

#include "absl/status/status_macros.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "common/text/messages.h"

namespace lockstep {
namespace {

absl::Status NoKeyError(const std::string& place, std::string_view key) {
  return BadInput(
      "%s: is empty, but data.window.%s needs a value in every row; fill it "
      "in, or remove the row",
      place, key);
}

std::pair<int64_t, double> RankOfNumber(std::string_view text) {
  if (int64_t whole = 0; absl::SimpleAtoi(text, &whole)) return {whole, 0};
  double number = 0;
  if (!absl::SimpleAtod(text, &number)) return {};
  const double whole = std::clamp(std::floor(number), -0x1p63, 0x1p63 - 1024);
  return {static_cast<int64_t>(whole), number - whole};
}

}  // namespace

std::vector<std::string> KeyColumns(const v1::WindowEncoding& window) {
  std::vector<std::string> columns(window.group_by().begin(),
                                   window.group_by().end());
  for (const v1::Feature& key : window.order_by())
    columns.push_back(key.column());
  return columns;
}

absl::Status SeriesIndex::Add(Batch& batch, int first_key) {
  if (batch.rows() == 0) return absl::OkStatus();
  if (window_.order_by().empty() && !stretches_.empty() &&
      stretches_.begin()->second.file != batch.file()) {
    return BadInput(
        "data.window: %s and %s are two files, whose names need not be in the "
        "order of time; set data.window.order_by to the column that "
        "says when a row is",
        stretches_.begin()->second.file, batch.file());
  }
  stretches_[rows()] = {std::string(batch.file()), batch.first_row()};
  const int first_rank = first_key + window_.group_by_size();
  ranks_.resize((rows() + batch.rows()) * window_.order_by_size());
  for (int key = 0; key < window_.order_by_size(); ++key)
    ABSL_RETURN_IF_ERROR(AddRanks(batch, first_rank + key, key));
  return AddGroups(batch, first_key);
}

absl::Status SeriesIndex::AddGroups(Batch& batch, int first_column) {
  std::vector<std::vector<std::string>> keys(batch.rows());
  for (int column = first_column;
       column < first_column + window_.group_by_size(); ++column) {
    ABSL_ASSIGN_OR_RETURN(const auto cells, batch.Cells(column));
    for (int64_t row = 0; row < batch.rows(); ++row) {
      if (cells[row].text.empty()) {
        absl::Status error = NoKeyError(batch.Place(row, column), "group_by");
        return BadInput(
            "%s; a name such as NA belongs under data.csv.not_missing",
            error.message());
      }
      keys[row].emplace_back(CategoryKey(cells[row].text));
    }
  }
  for (std::vector<std::string>& key : keys) {
    series_of_.push_back(
        ids_.try_emplace(std::move(key), ids_.size()).first->second);
  }
  return absl::OkStatus();
}

absl::Status SeriesIndex::AddRanks(Batch& batch, int column, int key) {
  const v1::Feature& kind = window_.order_by(key);
  const auto rank = [&](int64_t row) -> Rank& {
    return ranks_[(rows() + row) * window_.order_by_size() + key];
  };
  if (kind.has_calendar()) {
    ABSL_ASSIGN_OR_RETURN(
        const auto moments,
        batch.Moments(column, batch.AllRows(),
                      kind.calendar().has_order()
                          ? std::optional(kind.calendar().order())
                          : std::nullopt));
    for (int64_t row = 0; row < batch.rows(); ++row) {
      const Moment& moment = moments[row];
      if (!moment.second)
        return NoKeyError(batch.Place(row, column), "order_by");
      rank(row) = {
          int64_t{kSecondsPerDay} * moment.day.value_or(0) + *moment.second,
          moment.fraction};
    }
    return absl::OkStatus();
  }
  ABSL_ASSIGN_OR_RETURN(const auto cells, batch.Cells(column));
  for (int64_t row = 0; row < batch.rows(); ++row) {
    if (cells[row].IsWord())
      return NotANumberError(batch.Place(row, column), cells[row].text);
    if (!cells[row].IsNumber())
      return NoKeyError(batch.Place(row, column), "order_by");
    rank(row) = RankOfNumber(cells[row].text);
  }
  return absl::OkStatus();
}

absl::Span<const SeriesIndex::Rank> SeriesIndex::RanksOf(int64_t row) const {
  return absl::MakeConstSpan(ranks_).subspan(row * window_.order_by_size(),
                                             window_.order_by_size());
}

absl::Status SeriesIndex::Sort() {
  std::vector<int32_t> place_of_id(ids_.size());
  for (const auto& [key, id] : ids_) {
    place_of_id[id] = series_.size();
    series_.push_back({key});
  }
  for (int32_t& id : series_of_) id = place_of_id[id];
  std::vector<int32_t> order(rows());
  std::iota(order.begin(), order.end(), 0);
  const auto sort_key = [this](int32_t row) {
    return std::pair(series_of_[row], RanksOf(row));
  };
  std::ranges::stable_sort(order, std::less(), sort_key);

  positions_.resize(rows());
  for (int32_t position = 0; position < rows(); ++position) {
    const int32_t row = order[position];
    positions_[row] = position;
    Series& series = series_[series_of_[row]];
    if (series.end == 0) {
      series.begin = position;
    } else if (!ranks_.empty() &&
               RanksOf(row) == RanksOf(order[position - 1])) {
      return BadInput(
          "data.window.order_by: %s and %s are at the same time of one series; "
          "remove one, add a finer column to this key, or name "
          "what tells the series apart under data.window.group_by",
          Place(order[position - 1]), Place(row));
    }
    series.end = position + 1;
  }
  if (window_.order_by_size() == 1) NoteUnevenSteps(order);
  ranks_ = {};
  return absl::OkStatus();
}

void SeriesIndex::NoteUnevenSteps(const std::vector<int32_t>& order) {
  std::vector<std::pair<double, int32_t>>
      steps;  // And the row that each leads to.
  for (const Series& series : series_) {
    for (int64_t at = series.begin + 1; at < series.end; ++at) {
      const Rank& from = ranks_[order[at - 1]];
      const Rank& to = ranks_[order[at]];
      const uint64_t whole =
          static_cast<uint64_t>(to.first) - static_cast<uint64_t>(from.first);
      steps.emplace_back(static_cast<double>(whole) + (to.second - from.second),
                         order[at]);
    }
  }
  if (steps.empty()) return;
  std::ranges::nth_element(steps, steps.begin() + (steps.size() - 1) / 2);
  const double usual = steps[(steps.size() - 1) / 2].first;
  // Months, and days that change the clocks, differ by less.
  const int64_t holes = std::ranges::count_if(
      steps, [&](const auto& step) { return step.first > 1.5 * usual; });
  if (holes == 0) return;
  notes_.push_back(absl::StrFormat(
      "%s skips ahead at %s, furthest at %s; a window counts rows, not time, "
      "so check whether rows are missing there",
      Quoted(window_.order_by(0).column()), Counted(holes, "place"),
      Place(std::ranges::max(steps).second)));
}

std::string SeriesIndex::Place(int64_t row) const {
  const auto& [first, stretch] = *std::prev(stretches_.upper_bound(row));
  return absl::StrFormat("%s, row %d", stretch.file,
                         stretch.first_row + row - first);
}

}  // namespace lockstep
