// A column of categories. It gives the network a one-hot vector, with one slot
// for each value that training saw often enough, and a last one for missing,
// rare and unseen values.
#include <algorithm>
#include <cmath>

#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"
#include "common/base/messages.h"
#include "common/data/cells/categories.h"
#include "common/data/cells/rounded_categories.h"
#include "common/data/columns/column_kind.h"
#include "common/data/paths/limits.h"
#include "common/data/statistics/value_counts.h"

namespace lockstep {
namespace {

// What to do with a column that has too many values to be categories.
std::string FreeTextChoices(const std::string& key) {
  return key == "data"
             ? "list it under data.ignore, or under data.text if it is prose, "
               "or under data.ids for an embedding"
             : "leave it out, or give it an input with `ids`, or with `text` "
               "if it is prose";
}

// A value in fewer training rows than this gets no slot of its own.
int64_t MinCategoryRows(const v1::DataSpec& spec, int64_t training_rows) {
  return spec.has_min_category_rows()
             ? spec.min_category_rows()
             : std::clamp<int64_t>(training_rows / 100, 1, 10);
}

// Whether the word is a number with a unit, as in "12.5 kg", or after a
// currency, as in "EUR 12,50".
bool IsQuantity(std::string_view word) {
  const size_t first = word.find_first_of("0123456789");
  if (first == std::string_view::npos) return false;
  const std::string_view before = word.substr(0, first);
  const std::string_view number =
      word.substr(first, word.find_last_of("0123456789") + 1 - first);
  if (number.find_first_not_of("0123456789,.") != std::string_view::npos)
    return false;
  return before.empty() || before == "-" || before == "+" ||
         (before.size() <= 4 &&
          (before.ends_with(' ') || before.ends_with('$')) &&
          number.find_first_of(",.") != std::string_view::npos);
}

// Whether real words outweigh the numbers, and the words that are numbers in
// disguise. Numbers with a few stray words must be an error, not categories.
bool AreMostlyWords(const v1::ColumnEvidence& evidence) {
  // "36 months" and "60 months" are categories, but many such are measurements.
  const int64_t disguised =
      evidence.distinct_words_size() == kSurveyedValues
          ? std::max(evidence.near_numbers(), evidence.quantities())
          : evidence.near_numbers();
  return evidence.words() - disguised > evidence.numbers() + disguised &&
         evidence.distinct_words_size() >= evidence.distinct_numbers_size();
}

void SurveyTypedNumbers(const SurveyedCells& survey,
                        v1::ColumnEvidence& evidence) {
  for (const int row : survey.rows) {
    const Cell& cell = survey.cells[row];
    if (!cell.IsNumber()) continue;
    evidence.set_typed_numbers(evidence.typed_numbers() + 1);
    if (evidence.has_typed_amount() ||
        std::ranges::all_of(cell.text, absl::ascii_isdigit))
      continue;
    evidence.mutable_typed_amount()->set_name(cell.text);
    evidence.mutable_typed_amount()->set_place(
        survey.batch.Place(row, survey.column));
  }
}

// For numbers that a file stores as strings. Strings of digits are codes. Many
// different strings like "12.50" may as well be amounts, so the user must say.
absl::Status CheckTypedNumbers(const std::string& column,
                               const Detection& detection,
                               std::vector<std::string>& notes) {
  const v1::ColumnEvidence& evidence = detection.evidence;
  if (evidence.numbers() < evidence.words()) return absl::OkStatus();
  if (evidence.has_typed_amount() &&
      evidence.distinct_numbers_size() == kSurveyedValues) {
    return BadInput(
        "%s: %s is stored as a string, but the column looks like amounts; name "
        "it under %s.numeric, or under %s.categorical",
        evidence.typed_amount().place(), Quoted(evidence.typed_amount().name()),
        detection.key, detection.key);
  }
  notes.push_back(absl::StrFormat(
      "the column %s is stored as strings, so its numbers are categories; if "
      "they are amounts, name it under %s.numeric",
      Quoted(column), detection.key));
  return absl::OkStatus();
}

class CategoryFit final : public FeatureFit {
 public:
  using FeatureFit::FeatureFit;

  absl::Status Add(Batch& batch, int column, Rows rows, int training) override {
    const bool typed = batch.IsTyped(column);
    const bool refuses_values = !options().listed && !typed &&
                                batch.TypeOf(column) == ColumnType::kNumber;
    ABSL_ASSIGN_OR_RETURN(const auto cells, batch.Cells(column));
    for (int i = 0; i < std::ssize(rows); ++i) {
      const std::string_view text = cells[rows[i]].text;
      if (text.empty()) continue;
      if (refuses_values) {
        return BadInput(
            "%s: is a number, where other files have text; correct those, or "
            "name the column under %s.categorical or %s.numeric",
            batch.Place(rows[i], column), input().key, input().key);
      }
      if (i >= training) continue;
      CountValues(1);
      counts_.Add(CategoryName(text, typed));
    }
    return CheckCount();
  }

 private:
  absl::Status CheckCount() const {
    if (!counts_.overflows()) return absl::OkStatus();
    return BadInput(
        "data: the column %s has over %s different values or %s bytes of them, "
        "the limit for categories; %s",
        Quoted(options().feature.column()), Grouped(kMaxCategories),
        Grouped(kMaxCategoryBytes), FreeTextChoices(input().key));
  }

  // Refuses names, ids and free text, which a network could only memorise.
  absl::Status CheckValuesRepeat(const ValueCounts::List& counts) const {
    if (options().listed || values() < 50 || counts.size() < 0.9 * values())
      return absl::OkStatus();
    return BadInput(
        "data: the text column %s has a different value in nearly every row "
        "(%s in %s), such as %s; %s%s",
        Quoted(options().feature.column()), Grouped(counts.size()),
        Grouped(values()), Quoted(counts[0].value()),
        FreeTextChoices(input().key),
        CellSyntax().Parse(counts[0].value()).IsNumber()
            ? ", or under " + input().key + ".numeric if these are amounts"
            : "");
  }

  void SaveSums(v1::ColumnSums& sums) const override {
    *sums.mutable_categories() = counts_.Sorted();
  }

  absl::Status MergeSums(const v1::ColumnSums& sums) override {
    counts_.Merge(sums.categories());
    return CheckCount();
  }

  absl::Status FinishFeature(const FitTotals& totals, v1::Feature& feature,
                             std::vector<std::string>& notes) const override {
    v1::Categories& categories = *feature.mutable_categories();
    if (spec().merge_spellings()) categories.set_merge_spellings(true);
    ValueCounts joined = counts_;
    if (const std::string what = joined.JoinSpellings(spec().merge_spellings());
        !what.empty())
      notes.push_back(SpellingsNote(feature.column(), what));
    const ValueCounts::List counts = joined.Sorted();
    if (counts[0].count() == totals.training_rows) feature.set_constant(true);
    ABSL_RETURN_IF_ERROR(CheckValuesRepeat(counts));

    const int64_t fewest = MinCategoryRows(spec(), totals.training_rows);
    for (const v1::ValueCount& each : counts) {
      if (each.count() >= fewest) {
        categories.add_values(each.value());
      } else {
        categories.set_rare_values(categories.rare_values() + 1);
        categories.set_rare_rows(categories.rare_rows() + each.count());
      }
    }
    if (!categories.values().empty()) return absl::OkStatus();
    return BadInput(
        "data: no value of the column %s is in %s or more, so all would count "
        "as rare; list it under data.ignore, or lower data.min_category_rows",
        Quoted(feature.column()), Counted(fewest, "training row"));
  }

  ValueCounts counts_;
};

class CategoryPacker final : public ColumnPacker {
 public:
  explicit CategoryPacker(const ColumnEncoding& column)
      : feature_(column.feature),
        index_(column.index),
        slots_(feature_.categories(), column.encoding.version()) {}

  absl::Status Pack(const PackTarget& target, const PackOptions& options,
                    const Interrupted& /*interrupted*/,
                    v1::Unseen& unseen) override {
    const bool typed = target.batch.IsTyped(target.column());
    const int last_slot = feature_.categories().values_size();
    const double inexact = target.batch.LeastInexact(target.column());
    ABSL_ASSIGN_OR_RETURN(const auto cells,
                          target.batch.Cells(target.column()));
    for (size_t i = 0; i < target.rows.size(); ++i) {
      const Cell& cell = cells[target.rows[i]];
      // "NA" is a value to a model that learned it as one from a typed file.
      const std::optional<int> slot =
          cell.text.empty() ? slots_.FindExactly(cell.missing_word)
                            : slots_.Find(cell.text);
      if (std::abs(cell.number) >= inexact)
        ABSL_RETURN_IF_ERROR(CheckNotRounded(target, i, cell, slot));
      *target.At(i) = slot && !feature_.constant() ? *slot : last_slot;
      if (slot || cell.text.empty()) continue;
      if (unseen.count() == 0) unseen.set_value(cell.text);
      unseen.set_count(unseen.count() + 1);
      if (options.counts_new_values && !new_values_.overflows())
        new_values_.Add(CategoryName(cell.text, typed));
    }
    return absl::OkStatus();
  }

  void SaveNewValues(v1::ScanResult& result) const override {
    *result.mutable_sums(index_)->mutable_categories() = new_values_.Sorted();
  }

 private:
  absl::Status CheckNotRounded(const PackTarget& target, size_t i,
                               const Cell& cell, std::optional<int> found) {
    if (!rounded_) rounded_.emplace(feature_.categories());
    const std::optional<int> other = rounded_->Other(
        cell.number, target.batch.LeastInexact(target.column()) < 0x1p53,
        found);
    if (!other) return absl::OkStatus();
    return BadInput(
        "%s: %s is stored as a float, which cannot tell it from the category "
        "%s; write the column as integers or strings",
        target.batch.Place(target.rows[i], target.column()), cell.text,
        feature_.categories().values(*other));
  }

  const v1::Feature& feature_;
  const int index_;
  const CategoryIndex slots_;
  std::optional<RoundedCategories> rounded_;
  ValueCounts new_values_;
};

class CategoryGrowth final : public ColumnGrowth {
 public:
  explicit CategoryGrowth(int index) : index_(index) {}

  absl::Status Merge(const v1::ScanResult& result) override {
    if (index_ < result.sums_size())
      found_.Merge(result.sums(index_).categories());
    return absl::OkStatus();
  }

  absl::Status Finish(const GrowthLimits& limits, v1::Encoding& encoding,
                      std::vector<std::string>& notes) const override {
    if (found_.size() == 0) return absl::OkStatus();
    v1::Feature& feature = *encoding.mutable_features(index_);
    v1::Categories& categories = *feature.mutable_categories();
    const int known = categories.values_size();
    const int64_t fewest = MinCategoryRows(limits.spec, limits.training_rows);
    ValueCounts joined = found_;
    joined.JoinSpellings(categories.merge_spellings());
    const ValueCounts::List counts = joined.Sorted();
    if (!limits.can_widen && counts[0].count() >= fewest) {
      notes.push_back(absl::StrFormat(
          "column %s: the init_from model lacks %s, such as %s, and its layers "
          "have no place for more; they count as gaps unless you remove "
          "init_from",
          Quoted(feature.column()), Counted(counts.size(), "value"),
          Quoted(counts[0].value())));
      return absl::OkStatus();
    }
    v1::ValueCount rare;
    for (const v1::ValueCount& each : counts) {
      if (each.count() >= fewest) {
        categories.add_values(each.value());
      } else {
        if (rare.count() == 0) rare.set_value(each.value());
        rare.set_count(rare.count() + each.count());
      }
    }
    const int added = categories.values_size() - known;
    const std::string column = Quoted(feature.column());
    if (found_.overflows() || categories.values_size() > kMaxCategories) {
      return BadInput(
          "init_from: with its new values, the column %s passes the limit of "
          "%s categories or %s bytes of them; empty the cells of the rare ones",
          column, Grouped(kMaxCategories), Grouped(kMaxCategoryBytes));
    }
    if (added > 0) {
      feature.clear_constant();
      notes.push_back(absl::StrFormat(
          "column %s: the categories of the init_from model gain %s, such as "
          "%s",
          column, Counted(added, "new value"), Quoted(counts[0].value())));
    }
    if (rare.count() > 0) {
      notes.push_back(absl::StrFormat(
          "column %s: the init_from model lacks the value of %s, such as %s; "
          "values in under %d rows (data.min_category_rows) count as gaps",
          column, Counted(rare.count(), "row"), Quoted(rare.value()), fewest));
    }
    return absl::OkStatus();
  }

 private:
  const int index_;
  ValueCounts found_;
};

class CategoryColumnKind final : public ColumnKind {
 public:
  CategoryColumnKind()
      : ColumnKind({.name = "category", .takes_any_cell = true}) {}

  absl::Status Survey(const SurveyedCells& survey,
                      v1::ColumnEvidence& evidence) const override {
    if (survey.batch.TypeOf(survey.column) == ColumnType::kTimestamp)
      return absl::OkStatus();
    if (survey.batch.IsCategorical(survey.column))
      evidence.set_categories(true);
    if (survey.batch.IsTyped(survey.column))
      SurveyTypedNumbers(survey, evidence);
    for (const int row : survey.words) {
      const std::string_view word = survey.cells[row].text;
      evidence.set_near_numbers(evidence.near_numbers() +
                                IsFormattedNumber(word));
      evidence.set_quantities(evidence.quantities() + IsQuantity(word));
    }
    return absl::OkStatus();
  }

  void MergeEvidence(const v1::ColumnEvidence& later,
                     v1::ColumnEvidence& evidence) const override {
    evidence.set_categories(evidence.categories() || later.categories());
    evidence.set_typed_numbers(evidence.typed_numbers() +
                               later.typed_numbers());
    if (!evidence.has_typed_amount() && later.has_typed_amount())
      *evidence.mutable_typed_amount() = later.typed_amount();
    evidence.set_near_numbers(evidence.near_numbers() + later.near_numbers());
    evidence.set_quantities(evidence.quantities() + later.quantities());
  }

  bool Claims(const v1::ColumnEvidence& evidence,
              Detection::Reason reason) const override {
    if (reason == Detection::kDeclared) {
      return evidence.categories() ||
             (evidence.typed_numbers() > 0 && !HoldsDates(evidence));
    }
    return reason == Detection::kListed || AreMostlyWords(evidence);
  }

  const ColumnList* ListedColumns(const v1::InputSpec& input) const override {
    return &input.categorical();
  }

  absl::Status Configure(const Detection& detection, v1::Feature& feature,
                         std::vector<std::string>& notes) const override {
    feature.mutable_categories();
    if (detection.reason != Detection::kDeclared ||
        detection.evidence.categories())
      return absl::OkStatus();
    return CheckTypedNumbers(feature.column(), detection, notes);
  }

  std::string Contents(const v1::ColumnEvidence& evidence) const override {
    if (evidence.distinct_words().empty()) return "categories";
    return "words such as " + Quoted(evidence.distinct_words(0));
  }

  std::unique_ptr<ColumnFit> NewFit(const FitOptions& options) const override {
    return std::make_unique<CategoryFit>(options);
  }

  std::vector<PackedSegment> Layout(
      const ColumnEncoding& column) const override {
    return {{.one_hot = column.feature.categories().values_size() + 1}};
  }

  std::unique_ptr<ColumnPacker> NewPacker(
      const ColumnEncoding& column) const override {
    return std::make_unique<CategoryPacker>(column);
  }

  std::string UnseenNote(const ColumnEncoding& column,
                         const v1::Unseen& unseen) const override {
    const v1::Categories& known = column.feature.categories();
    return absl::StrFormat(
        "column %s: training %s saw the value of %s, such as %s; %ssuch values "
        "count as gaps",
        Quoted(column.feature.column()),
        known.rare_values() > 0 ? "seldom or never" : "never",
        Counted(unseen.count(), "row"), Quoted(unseen.value()),
        Suggestion(unseen.value(),
                   std::vector(known.values().begin(), known.values().end())));
  }

  std::unique_ptr<ColumnGrowth> NewGrowth(
      const ColumnEncoding& column,
      const std::string& /*scratch_folder*/) const override {
    return std::make_unique<CategoryGrowth>(column.index);
  }

  ColumnDescription Describe(const ColumnEncoding& column,
                             const v1::DataSpec& /*spec*/) const override {
    constexpr size_t kShown = 3;
    const v1::Categories& categories = column.feature.categories();
    const std::vector values(categories.values().begin(),
                             categories.values().end());
    std::string text = absl::StrFormat(
        "%s (%s%s)", Counted(values.size(), "value"),
        QuotedList(absl::MakeConstSpan(values).subspan(0, kShown)),
        values.size() > kShown ? ", ..." : "");
    if (categories.rare_values() > 0) {
      absl::StrAppendFormat(&text, "; %s in %s share a slot",
                            Counted(categories.rare_values(), "rare value"),
                            Counted(categories.rare_rows(), "row"));
    }
    return {.encoding = text,
            .missing = "in the slot for unknown values",
            .fields = {{"values", values},
                       {"rare_values", categories.rare_values()},
                       {"rare_rows", categories.rare_rows()}}};
  }
};

}  // namespace

const ColumnKind& CategoryKind() {
  static const ColumnKind& kind = *new CategoryColumnKind;
  return kind;
}

}  // namespace lockstep
