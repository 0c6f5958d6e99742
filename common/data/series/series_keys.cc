#include "common/data/series/series_keys.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <optional>

#include "absl/status/status_macros.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "common/base/messages.h"
#include "common/data/cells/categories.h"
#include "common/data/statistics/value_counts.h"

namespace lockstep {
namespace {

// Irregular times would give as many sizes of step as rows, so past this many a
// size keeps only its first bits.
constexpr size_t kExactSizes = 1 << 16;

absl::Status NoKeyError(const std::string& place, std::string_view key) {
  return BadInput(
      "%s: is empty, but data.window.%s needs a value in every row; fill it "
      "in, or remove the row",
      place, key);
}

std::pair<int64_t, double> RankOfNumber(const Cell& cell) {
  if (int64_t whole = 0; absl::SimpleAtoi(cell.text, &whole)) return {whole, 0};
  const double number = cell.number;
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

absl::Status SeriesKeys::Read(Batch& batch, int first_key) {
  ids_.clear();
  ranks_.resize(batch.rows() * window_.order_by_size());
  if (batch.rows() == 0) return absl::OkStatus();
  if (window_.order_by().empty() && !stretches_.empty() &&
      stretches_.begin()->second.file != batch.file()) {
    return BadInput(
        "data.window: %s and %s are two files, whose names need not be in the "
        "order of time; set data.window.order_by to the column that "
        "says when a row is",
        stretches_.begin()->second.file, batch.file());
  }
  for (int64_t row = 0; row < batch.rows(); ++row) {
    const int64_t number = batch.RowNumber(row);
    if (row == 0 || number != batch.RowNumber(row - 1) + 1)
      stretches_[rows() + row] = {std::string(batch.file()), number};
  }
  const int first_rank = first_key + window_.group_by_size();
  rows_ += batch.rows();
  for (int key = 0; key < window_.order_by_size(); ++key)
    ABSL_RETURN_IF_ERROR(ReadRanks(batch, first_rank + key, key));
  return ReadGroups(batch, first_key);
}

absl::Status SeriesKeys::ReadGroups(Batch& batch, int first_column) {
  std::vector<Key> keys(batch.rows());
  for (int column = first_column;
       column < first_column + window_.group_by_size(); ++column) {
    const bool typed = batch.IsTyped(column);
    ABSL_ASSIGN_OR_RETURN(const auto cells, batch.Cells(column));
    for (int64_t row = 0; row < batch.rows(); ++row) {
      if (cells[row].text.empty()) {
        absl::Status error = NoKeyError(batch.Place(row, column), "group_by");
        return BadInput(
            "%s; a name such as NA belongs under data.csv.not_missing",
            error.message());
      }
      keys[row].emplace_back(CategoryName(cells[row].text, typed));
    }
  }
  for (Key& key : keys) {
    Spelling& spelling = spellings_[key];
    if (spelling.rows++ == 0) {
      if (window_.merge_spellings())
        std::ranges::transform(key, key.begin(), SpellingKey);
      spelling.id =
          id_by_key_.try_emplace(std::move(key), series()).first->second;
    }
    ids_.push_back(spelling.id);
  }
  return absl::OkStatus();
}

std::vector<SeriesKeys::Named> SeriesKeys::Sorted() const {
  std::vector<std::pair<int64_t, const Key*>> commonest(series());
  for (const auto& [key, spelling] : spellings_) {
    if (spelling.rows > commonest[spelling.id].first)
      commonest[spelling.id] = {spelling.rows, &key};
  }
  std::vector<Named> sorted;
  sorted.reserve(series());
  for (const auto& [key, id] : id_by_key_)
    sorted.push_back({id, *commonest[id].second});
  return sorted;
}

std::vector<std::string> SeriesKeys::Notes() const {
  if (std::ssize(spellings_) == series()) return {};
  std::vector<std::string> notes;
  for (int column = 0; column < window_.group_by_size(); ++column) {
    ValueCounts names;
    for (const auto& [key, spelling] : spellings_)
      names.Add(key[column], spelling.rows);
    if (const std::string joined = names.JoinSpellings(/*spellings=*/true);
        !joined.empty())
      notes.push_back(SpellingsNote(window_.group_by(column), joined));
  }
  return notes;
}

absl::Status SeriesKeys::ReadRanks(Batch& batch, int column, int key) {
  const v1::Feature& kind = window_.order_by(key);
  const auto rank = [&](int64_t row) -> Rank& {
    return ranks_[row * window_.order_by_size() + key];
  };
  if (kind.has_calendar()) {
    ABSL_ASSIGN_OR_RETURN(
        const auto moments,
        batch.Timestamps(column, batch.AllRows(), kind.calendar()));
    for (int64_t row = 0; row < batch.rows(); ++row) {
      const Timestamp& moment = moments[row];
      if (!moment.second)
        return NoKeyError(batch.Place(row, column), "order_by");
      rank(row) = {moment.UnixSeconds(), moment.fraction};
    }
    return absl::OkStatus();
  }
  ABSL_ASSIGN_OR_RETURN(const auto cells, batch.Cells(column));
  for (int64_t row = 0; row < batch.rows(); ++row) {
    if (cells[row].IsWord())
      return NotANumberError(batch.Place(row, column), cells[row].text);
    if (!cells[row].IsNumber())
      return NoKeyError(batch.Place(row, column), "order_by");
    rank(row) = RankOfNumber(cells[row]);
  }
  return absl::OkStatus();
}

std::string SeriesKeys::Place(int64_t number) const {
  const auto& [first, stretch] = *std::prev(stretches_.upper_bound(number));
  return absl::StrFormat("%s, row %d", stretch.file,
                         stretch.first_row + number - first);
}

void StepTally::Add(const SeriesKeys::Rank& from, const SeriesKeys::Rank& to,
                    int64_t number) {
  const uint64_t whole =
      static_cast<uint64_t>(to.first) - static_cast<uint64_t>(from.first);
  const double step = static_cast<double>(whole) + (to.second - from.second);
  ++steps_;
  furthest_ = std::max(furthest_, {step, number});
  if (counts_.size() < kExactSizes) {
    ++counts_[step];
    return;
  }
  constexpr uint64_t kFirstBits = ~uint64_t{0} << 42;
  ++counts_[std::bit_cast<double>(std::bit_cast<uint64_t>(step) & kFirstBits)];
}

std::vector<std::string> StepTally::Notes(const SeriesKeys& keys) const {
  double usual = 0;
  int64_t smaller = 0;
  int64_t holes = 0;
  for (const auto& [step, count] : counts_) {
    if (smaller <= (steps_ - 1) / 2) usual = step;
    smaller += count;
    // Months, and days that change the clocks, differ by less.
    if (step > 1.5 * usual) holes += count;
  }
  std::vector<std::string> notes = keys.Notes();
  if (holes == 0) return notes;
  notes.push_back(absl::StrFormat(
      "%s skips ahead at %s%s, furthest at %s; a window counts rows, not time, "
      "so check whether rows are missing there",
      Quoted(keys.window().order_by(0).column()),
      counts_.size() > kExactSizes ? "about " : "", Counted(holes, "place"),
      keys.Place(furthest_.second)));
  return notes;
}

}  // namespace lockstep
