#include "common/data/row_encoder.h"

#include <algorithm>
#include <cmath>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "common/text/messages.h"

namespace lockstep {
namespace {

absl::flat_hash_map<std::string, int> Index(const v1::Categories& categories) {
  absl::flat_hash_map<std::string, int> slots;
  for (int i = 0; i < categories.values_size(); ++i)
    slots[CategoryKey(categories.values(i))] = i;
  return slots;
}

absl::Status Scale(const Cell& cell, const v1::Scaling& scaling,
                   const Batch& batch, int64_t row, int column, float& scaled) {
  if (cell.IsWord())
    return NotANumberError(batch.Place(row, column), cell.text);
  scaled =
      ((cell.IsNumber() ? cell.number : scaling.mean()) - scaling.offset()) /
      scaling.scale();
  if (std::isfinite(scaled)) return absl::OkStatus();
  return BadInput(
      "%s: %g is too large for float32 once it is scaled; correct it, or list "
      "it under data.csv.missing",
      batch.Place(row, column), cell.number);
}

}  // namespace

int64_t EncodedWidth(const v1::Feature& feature) {
  return feature.has_categories() ? feature.categories().values_size() + 1 : 1;
}

int64_t EncodedWidth(const v1::Encoding& encoding) {
  int64_t width = 0;
  for (const v1::Feature& feature : encoding.features())
    width += EncodedWidth(feature);
  return width;
}

RowEncoder::RowEncoder(const v1::Encoding& encoding)
    : encoding_(encoding),
      width_(EncodedWidth(encoding)),
      classes_(Index(encoding.label().classes())),
      unseen_(encoding.features_size()) {
  for (int i = 0; encoding.label().numbered() &&
                  i < encoding.label().classes().values_size();
       ++i)
    classes_[absl::StrCat(i)] = i;
  for (const v1::Feature& feature : encoding.features())
    categories_.push_back(Index(feature.categories()));
}

std::vector<std::string> RowEncoder::FeatureColumns() const {
  std::vector<std::string> columns;
  for (const v1::Feature& feature : encoding_.features())
    columns.push_back(feature.column());
  return columns;
}

std::vector<std::string> RowEncoder::LabelledColumns() const {
  std::vector<std::string> columns = FeatureColumns();
  columns.push_back(encoding_.label().column());
  return columns;
}

absl::Status RowEncoder::EncodeFeatures(Batch& batch,
                                        absl::Span<float* const> rows,
                                        absl::Span<const int> columns) {
  int64_t offset = 0;
  for (int i = 0; i < encoding_.features_size(); ++i) {
    const v1::Feature& feature = encoding_.features(i);
    const int column = columns.empty() ? i : columns[i];
    const int64_t width = EncodedWidth(feature);
    ABSL_ASSIGN_OR_RETURN(const auto cells,
                          batch.Cells(column, feature.has_categories()));
    for (int64_t row = 0; row < std::ssize(rows); ++row) {
      if (rows[row] == nullptr) continue;
      float* const values = rows[row] + offset;
      if (feature.has_categories()) {
        const auto slot = categories_[i].find(CategoryKey(cells[row].text));
        if (slot == categories_[i].end() && !cells[row].text.empty() &&
            unseen_[i].rows++ == 0)
          unseen_[i].first = cells[row].text;
        std::fill_n(values, width, 0.0F);
        values[slot == categories_[i].end() ? width - 1 : slot->second] = 1;
      } else {
        ABSL_RETURN_IF_ERROR(
            Scale(cells[row], feature.number(), batch, row, column, *values));
      }
    }
    offset += width;
  }
  return absl::OkStatus();
}

std::vector<std::string> RowEncoder::UnseenCategories() const {
  std::vector<std::string> lines;
  for (int i = 0; i < encoding_.features_size(); ++i) {
    if (unseen_[i].rows == 0) continue;
    const v1::Feature& feature = encoding_.features(i);
    const std::vector<std::string> known(feature.categories().values().begin(),
                                         feature.categories().values().end());
    lines.push_back(absl::StrFormat(
        "column %s: training never saw the value of %s, such as %s; %ssuch "
        "values count as gaps",
        Quoted(feature.column()), Counted(unseen_[i].rows, "row"),
        Quoted(unseen_[i].first), Suggestion(unseen_[i].first, known)));
  }
  return lines;
}

absl::StatusOr<std::vector<float>> RowEncoder::EncodeLabels(
    Batch& batch) const {
  const v1::Label& label = encoding_.label();
  const int column = encoding_.features_size();
  ABSL_ASSIGN_OR_RETURN(const auto cells,
                        batch.Cells(column, label.has_classes()));
  std::vector<float> targets(cells.size(), NAN);
  for (int64_t row = 0; row < std::ssize(cells); ++row) {
    const Cell& cell = cells[row];
    if (!label.has_classes()) {
      if (cell.IsNumber() || cell.IsWord()) {
        ABSL_RETURN_IF_ERROR(
            Scale(cell, label.number(), batch, row, column, targets[row]));
      }
    } else if (const auto found = classes_.find(CategoryKey(cell.text));
               found != classes_.end()) {
      targets[row] = static_cast<float>(found->second);
    } else if (!cell.text.empty()) {
      const std::vector<std::string> classes(label.classes().values().begin(),
                                             label.classes().values().end());
      return BadInput(
          "%s: the label %s is not a class of this model; %sspell it as one of "
          "%s",
          batch.Place(row, column), Quoted(cell.text),
          Suggestion(cell.text, classes), QuotedList(classes));
    }
  }
  return targets;
}

}  // namespace lockstep
