#include "common/data/features/labels.h"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <set>
#include <utility>

#include "absl/status/status_macros.h"
#include "arrow/array.h"
#include "arrow/record_batch.h"
#include "arrow/type_traits.h"
#include "common/base/messages.h"
#include "common/data/cells/boolean_parser.h"
#include "common/data/cells/canonical_text.h"
#include "common/data/cells/categories.h"
#include "common/data/features/label_lists.h"

namespace lockstep {
namespace {

// The words for a missing value that a person may also mean as a class. The
// other usual ones are written only by programs.
constexpr std::string_view kMayBeClasses[] = {"NA",   "N/A",  "n/a",
                                              "NULL", "null", "?"};

// Probabilities that were rounded for a file do not add up to exactly 1.
constexpr double kSumTolerance = 0.02;

// The labels of one column, in the rows that have one.
struct ColumnRead {
  std::vector<int> rows;
  LabelValues values;
};

double EntryOf(const ArrayValue& cell, size_t at) {
  return cell.wide.empty() ? cell.values[at] : cell.wide[at];
}

// A vector of one value is that value, and a longer one must be one-hot. It is
// NaN for a missing value.
absl::StatusOr<double> ClassOfVector(const Batch& batch, int row, int column,
                                     const ArrayValue& cell) {
  const std::vector<float>& values = cell.values;
  if (values.size() == 1) return EntryOf(cell, 0);
  const size_t zeros = std::ranges::count(values, 0);
  if (zeros + 1 == values.size() && std::ranges::count(values, 1) == 1)
    return static_cast<double>(std::ranges::find(values, 1) - values.begin());
  return BadInput(
      "%s: is not one-hot, with one 1 among zeros; %s",
      batch.Place(row, column),
      zeros == values.size()
          ? "if Spark's OneHotEncoder wrote it, give that dropLast=False"
          : "give each row one class, or set the loss's soft_labels: true if "
            "these are probabilities, or its class_indices: true if they are "
            "the classes of steps or pixels. A list of a row's classes needs "
            "binary_cross_entropy, and a unit for each class");
}

// This and the next read a batch of one column.
absl::StatusOr<ColumnRead> ReadClasses(Batch& batch,
                                       const CategoryIndex* classes,
                                       PlacedTexts& doubtful,
                                       std::list<std::string>& indices) {
  ColumnRead read;
  const std::vector<int> all = batch.AllRows();
  if (batch.TypeOf(0) == ColumnType::kArray) {
    ABSL_RETURN_IF_ERROR(batch.Arrays(
        0, all, [&](int row, const ArrayValue& cell) -> absl::Status {
          ABSL_ASSIGN_OR_RETURN(const double index,
                                ClassOfVector(batch, row, 0, cell));
          if (std::isnan(index)) return absl::OkStatus();
          read.rows.push_back(row);
          read.values.names.push_back(indices.emplace_back(
              PlainNumber(absl::StrFormat("%.17g", index))));
          return absl::OkStatus();
        }));
    return read;
  }
  if (const arrow::Array& cells = *batch.values()->column(0);
      arrow::is_list(cells.type_id()) && cells.null_count() < cells.length()) {
    return BadInput(
        "%s, column %s: has lists, but the model picks one class for a row; "
        "for several labels use binary_cross_entropy and a unit for each "
        "class, and for a tag on each word end in a vector for each token, as "
        "with pooling: none",
        batch.file(), Quoted(batch.values()->column_name(0)));
  }
  ABSL_ASSIGN_OR_RETURN(const auto cells, batch.Cells(0));
  for (const int row : all) {
    std::string_view name = cells[row].text;
    if (const std::string_view word = cells[row].missing_word;
        name.empty() && MayBeClass(word)) {
      doubtful.Note(word, [&] { return batch.Place(row, 0); });
      if (classes && classes->FindExactly(word)) name = word;
    }
    if (name.empty()) continue;
    read.rows.push_back(row);
    read.values.names.push_back(name);
  }
  return read;
}

// What to do about a label that is no number.
std::string_view AdviceOnWords(v1::Label::Range range) {
  switch (range) {
    case v1::Label::RANGE_PROBABILITIES:
    case v1::Label::RANGE_DISTRIBUTION:
      return "remove soft_labels if the labels are classes";
    case v1::Label::RANGE_INDICES:
      return "class_indices are a Parquet column of lists, arrays or images";
    default:
      return "set loss: cross_entropy if the labels are classes";
  }
}

absl::StatusOr<ColumnRead> ReadAmounts(Batch& batch, v1::Label::Range range) {
  ColumnRead read;
  LabelValues& values = read.values;
  const std::vector<int> all = batch.AllRows();
  if (batch.TypeOf(0) == ColumnType::kArray) {
    ABSL_RETURN_IF_ERROR(batch.Arrays(
        0, all, [&](int row, const ArrayValue& cell) -> absl::Status {
          const int64_t missing = std::ranges::count_if(
              cell.values, [](float x) { return std::isnan(x); });
          if (range == v1::Label::RANGE_INDICES && missing > 0 &&
              missing < std::ssize(cell.values)) {
            return BadInput(
                "%s: some of its class_indices are missing; pad with a number "
                "such as -1, and name that as the loss's ignore_class",
                batch.Place(row, 0));
          }
          if (cell.values.empty() || missing > 0) return absl::OkStatus();
          // An array of one value is that value.
          const Shape shape = cell.values.size() == 1 ? Shape() : cell.shape;
          if (read.rows.empty()) values.shape = shape;
          if (shape != values.shape)
            return LabelShapeError(batch.Place(row, 0), shape, values.shape);
          read.rows.push_back(row);
          for (size_t at = 0; at < cell.values.size(); ++at)
            values.numbers.push_back(EntryOf(cell, at));
          return absl::OkStatus();
        }));
    return read;
  }
  ABSL_ASSIGN_OR_RETURN(const auto numbers,
                        batch.Numbers(0, all, AdviceOnWords(range)));
  for (const int row : all) {
    if (std::isnan(numbers[row])) continue;
    read.rows.push_back(row);
    values.numbers.push_back(numbers[row]);
  }
  values.units = batch.units();
  return read;
}

// Drops the labels of all but the `rows`, which are among those that were read.
LabelValues OfRows(ColumnRead read, Rows rows) {
  LabelValues& values = read.values;
  if (rows.size() == read.rows.size()) return std::move(values);
  const size_t width = values.numbers.size() / read.rows.size();
  size_t kept = 0;
  for (size_t i = 0; i < read.rows.size() && kept < rows.size(); ++i) {
    if (read.rows[i] != rows[kept]) continue;
    if (!values.names.empty()) values.names[kept] = values.names[i];
    for (size_t at = 0; at < width; ++at)
      values.numbers[kept * width + at] = values.numbers[i * width + at];
    ++kept;
  }
  if (!values.names.empty()) values.names.resize(kept);
  values.numbers.resize(kept * width);
  return std::move(values);
}

absl::Status CheckWholeNumbers(const Batch& batch, const OutputLabels& labels) {
  const LabelValues& values = labels.columns[0];
  const auto fraction = std::ranges::find_if(
      values.numbers, [](double each) { return each != std::floor(each); });
  if (fraction == values.numbers.end()) return absl::OkStatus();
  const size_t at = fraction - values.numbers.begin();
  return BadInput(
      "%s: has the label %g, but class_indices are whole numbers; correct it, "
      "or set soft_labels in their place if these are probabilities",
      batch.Place(labels.rows[at / ElementCount(values.shape)], values.column),
      *fraction);
}

absl::Status CheckLabelRange(const Batch& batch, const OutputLabels& labels,
                             v1::Label::Range range) {
  if (range == v1::Label::RANGE_ANY) return absl::OkStatus();
  if (range == v1::Label::RANGE_INDICES)
    return CheckWholeNumbers(batch, labels);
  const bool counts = range == v1::Label::RANGE_NOT_NEGATIVE;
  // The classes of a lone array lie along its last axis.
  const Shape& shape = labels.columns[0].shape;
  const size_t sums_in_row = labels.columns.size() == 1 && !shape.empty()
                                 ? ElementCount(shape) / shape.back()
                                 : 1;
  std::vector<double> sums(labels.rows.size() * sums_in_row);
  for (const LabelValues& values : labels.columns) {
    const size_t width = ElementCount(values.shape);
    for (size_t at = 0; at < values.numbers.size(); ++at) {
      const double number = values.numbers[at];
      sums[at / (width / sums_in_row)] += number;
      if (number >= 0 && (counts || static_cast<float>(number) <= 1)) continue;
      return BadInput(
          "%s: has the label %g, but %s; correct it, or use the loss mse",
          batch.Place(labels.rows[at / width], values.column), number,
          counts ? "the loss poisson is for counts of 0 or more"
                 : "soft_labels are probabilities from 0 to 1");
    }
  }
  if (range != v1::Label::RANGE_DISTRIBUTION) return absl::OkStatus();
  for (size_t i = 0; i < sums.size(); ++i) {
    if (std::abs(sums[i] - 1) <= kSumTolerance) continue;
    return BadInput(
        "%s: the soft_labels add up to %g, but classes that exclude each "
        "other need 1; give each class its probability, or use "
        "binary_cross_entropy",
        batch.Place(labels.rows[i / sums_in_row], labels.columns[0].column),
        sums[i]);
  }
  return absl::OkStatus();
}

// Adds the output whose columns start at `first` to `all`.
absl::Status ReadOutput(const Batch& batch, int first,
                        const LabelSource& source, Labels& all) {
  OutputLabels& labels = all.outputs.emplace_back();
  if (source.lists.has_any()) return ReadLabelLists(batch, first, source, all);
  std::vector<ColumnRead> reads(source.columns);
  std::vector<int> present(batch.rows());
  for (int i = 0; i < source.columns; ++i) {
    Batch& own = all.columns.emplace_back(batch.Only({first + i}));
    ABSL_ASSIGN_OR_RETURN(
        reads[i], source.has_classes ? ReadClasses(own, source.classes,
                                                   labels.doubtful, all.indices)
                                     : ReadAmounts(own, source.range));
    reads[i].values.column = first + i;
    for (const int row : reads[i].rows) ++present[row];
  }
  for (int row = 0; row < batch.rows(); ++row) {
    if (present[row] == source.columns) labels.rows.push_back(row);
  }
  for (ColumnRead& read : reads)
    labels.columns.push_back(OfRows(std::move(read), labels.rows));
  return source.columns == 0 ? absl::OkStatus()
                             : CheckLabelRange(batch, labels, source.range);
}

}  // namespace

std::vector<LabelSource> LabelSources(const DataConfig& config) {
  std::vector<LabelSource> sources;
  sources.reserve(config.outputs.size());
  for (const OutputConfig& output : config.outputs) {
    sources.push_back({static_cast<int>(output.labels.size()),
                       output.has_classes, output.range, nullptr,
                       output.lists});
  }
  return sources;
}

absl::StatusOr<Labels> ReadLabels(Batch& batch,
                                  absl::Span<const LabelSource> sources) {
  Labels all;
  int first = 0;
  for (const LabelSource& source : sources) {
    ABSL_RETURN_IF_ERROR(ReadOutput(batch, first, source, all));
    first += source.columns;
    const std::vector<int> before = std::exchange(all.rows, {});
    std::ranges::set_union(before, all.outputs.back().rows,
                           std::back_inserter(all.rows));
  }
  return all;
}

absl::Status LabelShapeError(std::string_view place, const Shape& shape,
                             const Shape& others) {
  const auto text = [](const Shape& each) {
    return each.empty() ? "one number" : "the shape " + ShapeText(each);
  };
  return BadInput(
      "%s: the label has %s where other rows have %s; pad or resize them all "
      "to one shape",
      place, text(shape), text(others));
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

bool MayBeClass(std::string_view word) {
  return std::ranges::count(kMayBeClasses, word) > 0;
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

bool MergesClassSpellings(const v1::DataSpec& spec, const v1::Output& output) {
  std::set<std::string> keys;
  for (const std::string& name : output.classes())
    keys.insert(SpellingKey(name));
  return spec.merge_spellings() && keys.size() == output.classes_size();
}

absl::StatusOr<Batch> WithoutOneHots(Batch batch,
                                     absl::Span<const LabelSource> sources) {
  int column = 0;
  for (const LabelSource& source : sources) {
    for (const int end = column + source.columns; column < end; ++column) {
      if (!source.has_classes || source.lists.has_any() ||
          batch.TypeOf(column) != ColumnType::kArray)
        continue;
      std::vector<double> numbers(batch.rows(), NAN);
      ABSL_RETURN_IF_ERROR(batch.Arrays(
          column, batch.AllRows(),
          [&](int row, const ArrayValue& cell) -> absl::Status {
            ABSL_ASSIGN_OR_RETURN(numbers[row],
                                  ClassOfVector(batch, row, column, cell));
            return absl::OkStatus();
          }));
      const arrow::RecordBatch& values = *batch.values();
      batch = batch.With(*values.SetColumn(
          column, arrow::field(values.column_name(column), arrow::float64()),
          std::make_shared<arrow::DoubleArray>(
              batch.rows(), arrow::Buffer::FromVector(std::move(numbers)))));
    }
  }
  return batch;
}

}  // namespace lockstep
