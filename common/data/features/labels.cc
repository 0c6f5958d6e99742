#include "common/data/features/labels.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

#include "absl/status/status_macros.h"
#include "arrow/array.h"
#include "arrow/record_batch.h"
#include "common/base/messages.h"
#include "common/data/cells/boolean_parser.h"
#include "common/data/cells/canonical_text.h"
#include "common/data/cells/categories.h"

namespace lockstep {
namespace {

// The words for a missing value that a person may also mean as a class. The
// other usual ones are written only by programs.
constexpr std::string_view kMayBeClasses[] = {"NA",   "N/A",  "n/a",
                                              "NULL", "null", "?"};

// A vector of one value is that value, and a longer one must be one-hot.
absl::Status AddVectorLabel(const Batch& batch, int row, const ArrayValue& cell,
                            bool classifier, Labels& labels) {
  const std::vector<float>& values = cell.values;
  if (values.size() == 1 && std::isnan(values[0])) return absl::OkStatus();
  labels.rows.push_back(row);
  if (values.size() == 1) {
    labels.numbers.push_back(cell.wide.empty() ? values[0] : cell.wide[0]);
  } else if (!classifier) {
    return BadInput(
        "%s: holds %d values, and the loss takes one; set loss: cross_entropy "
        "if they are one-hot",
        batch.Place(row, 0), values.size());
  } else if (const size_t zeros = std::ranges::count(values, 0);
             zeros + 1 != values.size() || std::ranges::count(values, 1) != 1) {
    return BadInput(
        "%s: is not one-hot, with one 1 among zeros; %s", batch.Place(row, 0),
        zeros == values.size()
            ? "if Spark's OneHotEncoder wrote it, give that dropLast=False"
            : "give each row one class");
  } else {
    labels.numbers.push_back(std::ranges::find(values, 1) - values.begin());
  }
  if (classifier) {
    labels.names.push_back(labels.indices.emplace_back(
        PlainNumber(absl::StrFormat("%.17g", labels.numbers.back()))));
  }
  return absl::OkStatus();
}

absl::StatusOr<Labels> ReadFirstColumn(Batch& batch, bool classifier,
                                       const CategoryIndex* classes = nullptr) {
  Labels labels;
  const std::vector<int> all = batch.AllRows();
  if (batch.TypeOf(0) == ColumnType::kArray) {
    ABSL_RETURN_IF_ERROR(
        batch.Arrays(0, all, [&](int row, const ArrayValue& cell) {
          return AddVectorLabel(batch, row, cell, classifier, labels);
        }));
  } else if (classifier) {
    ABSL_ASSIGN_OR_RETURN(const auto cells, batch.Cells(0));
    for (const int row : all) {
      std::string_view name = cells[row].text;
      if (const std::string_view word = cells[row].missing_word;
          name.empty() && std::ranges::count(kMayBeClasses, word) > 0) {
        labels.doubtful.Note(word, [&] { return batch.Place(row, 0); });
        if (classes && classes->FindExactly(word)) name = word;
      }
      if (name.empty()) continue;
      labels.rows.push_back(row);
      labels.names.push_back(name);
    }
  } else {
    ABSL_ASSIGN_OR_RETURN(
        const auto numbers,
        batch.Numbers(0, all,
                      "set loss: cross_entropy if the labels are classes"));
    for (const int row : all) {
      if (std::isnan(numbers[row])) continue;
      labels.rows.push_back(row);
      labels.numbers.push_back(numbers[row]);
    }
  }
  labels.units = {batch.units()};
  return labels;
}

}  // namespace

absl::StatusOr<Labels> ReadLabels(Batch& batch, bool classifier, int count,
                                  const CategoryIndex* classes) {
  if (count == 1) return ReadFirstColumn(batch, classifier, classes);
  Labels all;
  std::vector<Labels> each;
  std::vector<int> present(batch.rows());
  for (int column = 0; column < count; ++column) {
    ABSL_ASSIGN_OR_RETURN(
        each.emplace_back(),
        ReadFirstColumn(all.columns.emplace_back(batch.Only({column})),
                        classifier, classes));
    all.units.push_back(each.back().units[0]);
    all.doubtful.Note(each.back().doubtful);
    all.indices.splice(all.indices.end(), each.back().indices);
    for (const int row : each.back().rows) ++present[row];
  }
  for (int row = 0; row < batch.rows(); ++row) {
    if (present[row] < count) continue;
    all.rows.push_back(row);
    for (const Labels& own : each) {
      const size_t at =
          std::ranges::lower_bound(own.rows, row) - own.rows.begin();
      classifier ? all.names.push_back(own.names[at])
                 : all.numbers.push_back(own.numbers[at]);
    }
  }
  return all;
}

absl::StatusOr<absl::Span<const double>> ReadWeights(Batch& batch, int column,
                                                     Rows rows) {
  ABSL_ASSIGN_OR_RETURN(const auto weights, batch.Numbers(column, rows));
  for (size_t i = 0; i < rows.size(); ++i) {
    if (weights[i] >= 0) continue;
    return BadInput("%s: the row's weight is %s; give it one of 0 or more",
                    batch.Place(rows[i], column),
                    weights[i] < 0 ? "negative" : "missing");
  }
  return weights;
}

absl::Status CheckDoubtfulLabels(const PlacedTexts& doubtful,
                                 const ValueCounts& classes) {
  const auto is_word = [](const v1::ValueCount& each) {
    return !ParseBoolean(each.value()).has_value() &&
           CellSyntax().Parse(CategoryKey(each.value())).IsWord();
  };
  if (doubtful.entries().empty() ||
      std::ranges::none_of(classes.Sorted(), is_word))
    return absl::OkStatus();
  const auto& [word, place] = doubtful.entries()[0];
  return BadInput(
      "%s: the label %s may be a class or a missing value; list it under "
      "data.csv.not_missing if it is a class, or under data.csv.missing to "
      "skip its rows",
      place, Quoted(word));
}

bool MergesClassSpellings(const v1::DataSpec& spec) {
  std::set<std::string> keys;
  for (const std::string& name : spec.classes()) keys.insert(SpellingKey(name));
  return spec.merge_spellings() && keys.size() == spec.classes_size();
}

absl::StatusOr<Batch> WithoutVectors(Batch& batch, bool classifier) {
  if (batch.TypeOf(0) != ColumnType::kArray) return batch;
  ABSL_ASSIGN_OR_RETURN(const Labels labels,
                        ReadFirstColumn(batch, classifier));
  std::vector<double> numbers(batch.rows(), NAN);
  for (size_t i = 0; i < labels.rows.size(); ++i)
    numbers[labels.rows[i]] = labels.numbers[i];
  const arrow::RecordBatch& values = *batch.values();
  return batch.With(*values.SetColumn(
      0, arrow::field(values.column_name(0), arrow::float64()),
      std::make_shared<arrow::DoubleArray>(
          batch.rows(), arrow::Buffer::FromVector(std::move(numbers)))));
}

}  // namespace lockstep
