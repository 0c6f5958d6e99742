#include "common/data/column_survey.h"

#include <algorithm>
#include <set>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status_macros.h"
#include "absl/strings/match.h"
#include "common/data/table_file.h"
#include "common/text/messages.h"

namespace lockstep {
namespace {

// A number and then a unit, as in 12.5 kg.
bool IsQuantity(std::string_view word) {
  const size_t last_digit = word.find_last_of("0123456789");
  return last_digit != std::string_view::npos &&
         CellSyntax().Parse(word.substr(0, last_digit + 1)).IsNumber();
}

// Weighs the numbers in a column against its words.
class Evidence {
 public:
  void Add(const Cell& cell, const Batch& batch, int64_t row, int column) {
    if (cell.IsNumber()) {
      ++numbers_;
      NoteDistinct(distinct_numbers_, cell.number);
    } else if (cell.IsWord()) {
      if (words_++ == 0) first_word_place_ = batch.Place(row, column);
      near_numbers_ += IsFormattedNumber(cell.text);
      quantities_ += IsQuantity(cell.text);
      NoteDistinct(distinct_words_, cell.text);
    }
  }

  bool empty() const { return numbers_ + words_ == 0; }

  absl::StatusOr<bool> IsCategorical() const {
    if (words_ == 0) return false;
    // "36 months" and "60 months" are categories, but many such are
    // measurements.
    const int64_t disguised = distinct_words_.size() == kEnough
                                  ? std::max(near_numbers_, quantities_)
                                  : near_numbers_;
    if (words_ - disguised > numbers_ + disguised &&
        distinct_words_.size() >= distinct_numbers_.size())
      return true;
    return NotANumberError(first_word_place_, distinct_words_[0],
                           "name the column under data.categorical");
  }

 private:
  static constexpr size_t kEnough = 16;

  template <typename Stored, typename Value>
  static void NoteDistinct(std::vector<Stored>& seen, Value value) {
    if (seen.size() < kEnough && std::ranges::find(seen, value) == seen.end())
      seen.emplace_back(value);
  }

  int64_t numbers_ = 0;
  int64_t words_ = 0;
  int64_t near_numbers_ = 0;
  int64_t quantities_ = 0;
  std::vector<float> distinct_numbers_;
  std::vector<std::string> distinct_words_;
  std::string first_word_place_;
};

absl::StatusOr<std::vector<std::string>> ChooseFeatures(
    const TableFile& file, const v1::DataSpec& spec) {
  for (const auto& [key, names] : {std::pair{"label", &spec.label()},
                                   {"features", &spec.features()},
                                   {"categorical", &spec.categorical()}}) {
    const absl::Status found =
        file.Find(std::vector(names->begin(), names->end())).status();
    if (!found.ok()) return BadInput("data.%s: %s", key, found.message());
  }
  // A repeated column may be ignored, which Find would refuse.
  const std::set<std::string> present(file.columns().begin(),
                                      file.columns().end());
  for (const std::string& name : spec.ignore()) {
    if (!present.contains(name))
      return BadInput("data.ignore: %s", file.Find({name}).status().message());
  }
  if (!spec.features().empty())
    return std::vector(spec.features().begin(), spec.features().end());
  const std::set<std::string> ignored(spec.ignore().begin(),
                                      spec.ignore().end());
  std::vector<std::string> features = file.columns();
  std::erase_if(features, [&](const std::string& name) {
    return name == spec.label(0) || ignored.contains(name) ||
           file.IsRowIndex(name);
  });
  return features;
}

// From key to spelling. The least spelling wins, whatever the rows' order.
using Spellings = absl::flat_hash_map<std::string, std::string>;

absl::StatusOr<std::vector<bool>> ReadLabels(Batch& batch, int column,
                                             bool classifier,
                                             Spellings& labels) {
  ABSL_ASSIGN_OR_RETURN(const auto cells, batch.Cells(column, classifier));
  std::vector<bool> labelled(cells.size());
  for (int64_t row = 0; row < std::ssize(cells); ++row) {
    const Cell& cell = cells[row];
    labelled[row] = IsLabelled(cell, classifier);
    if (!classifier && cell.IsWord()) {
      return NotANumberError(
          batch.Place(row, column), cell.text,
          "set loss: cross_entropy if the labels are classes");
    }
    if (!classifier || !labelled[row]) continue;
    const std::string_view spelling = WithoutZeroFraction(cell.text);
    std::string& kept = labels[CategoryKey(spelling)];
    if (kept.empty() || spelling < kept) kept = spelling;
  }
  if (labels.size() > kMaxCategories) {
    return BadInput(
        "data.label: has over %s different values, the limit for classes; to "
        "predict a number, set loss: mse",
        Grouped(kMaxCategories));
  }
  return labelled;
}

}  // namespace

absl::StatusOr<Survey> SurveyColumns(const DataSet& data,
                                     const v1::DataSpec& spec,
                                     bool classifier) {
  ABSL_ASSIGN_OR_RETURN(const auto first_file,
                        TableFile::Open(data.files[0], data.csv));
  ABSL_ASSIGN_OR_RETURN(std::vector<std::string> columns,
                        ChooseFeatures(*first_file, spec));
  const int features = columns.size();
  columns.push_back(spec.label(0));
  const std::set<std::string> named_categorical(spec.categorical().begin(),
                                                spec.categorical().end());

  Survey survey = {.all_columns = first_file->columns(),
                   .header = first_file->RenamedHeader()};
  std::vector<Evidence> evidence(features);
  Spellings labels;
  ABSL_RETURN_IF_ERROR(data.Scan(columns, [&](Batch& batch) -> absl::Status {
    ABSL_ASSIGN_OR_RETURN(const std::vector<bool> labelled,
                          ReadLabels(batch, features, classifier, labels));
    survey.labelled_rows += std::ranges::count(labelled, true);
    survey.unlabelled_rows += std::ranges::count(labelled, false);
    for (int column = 0; column < features; ++column) {
      ABSL_ASSIGN_OR_RETURN(const auto cells,
                            batch.Cells(column, /*with_text=*/false));
      for (int64_t row = 0; row < std::ssize(cells); ++row) {
        if (labelled[row]) evidence[column].Add(cells[row], batch, row, column);
      }
    }
    return CheckDataSize(survey.labelled_rows, features);
  }));
  if (survey.labelled_rows == 0) {
    return BadInput("data.train: no row has a value in the label column %s",
                    Quoted(spec.label(0)));
  }

  for (int i = 0; i < features; ++i) {
    if (evidence[i].empty()) {
      if (spec.features().empty()) continue;
      return BadInput(
          "data.features: the column %s has no values; remove it from this "
          "list",
          Quoted(columns[i]));
    }
    ABSL_ASSIGN_OR_RETURN(const bool categorical,
                          named_categorical.contains(columns[i])
                              ? true
                              : evidence[i].IsCategorical());
    survey.features.push_back({columns[i], categorical});
  }
  if (survey.features.empty()) {
    return BadInput("data: no column is left to learn from; %s has %s",
                    data.files[0], QuotedList(survey.all_columns));
  }
  for (auto& [key, spelling] : labels)
    survey.labels.push_back(std::move(spelling));
  return survey;
}

}  // namespace lockstep
