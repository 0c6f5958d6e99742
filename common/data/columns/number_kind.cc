// A column of numbers, or of flags that count as 1 and 0. It gives the network
// one scaled value, with the training rows' mean where the cell is missing.
#include <algorithm>
#include <cmath>

#include "absl/status/status_macros.h"
#include "absl/strings/numbers.h"
#include "common/base/messages.h"
#include "common/data/batch/cell_errors.h"
#include "common/data/cells/boolean_parser.h"
#include "common/data/columns/column_kind.h"
#include "common/data/columns/scaling.h"
#include "common/data/columns/time_names.h"
#include "common/data/statistics/number_summary.h"

namespace lockstep {
namespace {

// As when one file has true and false, and another has 1 and 0.
bool AreMixedFlags(const v1::ColumnEvidence& evidence) {
  return evidence.numbers() > 0 &&
         std::ranges::all_of(
             evidence.distinct_numbers(),
             [](double number) { return number == 0 || number == 1; }) &&
         std::ranges::all_of(evidence.distinct_words(),
                             [](std::string_view word) {
                               return ParseBoolean(word).has_value();
                             });
}

// Spreadsheets store a date as a count of days. Nothing proves that a column
// holds such counts, so the wider range needs a name that suggests dates.
bool LooksLikeSpreadsheetDates(const std::string& column,
                               const NumberStatistics& numbers) {
  const bool named = NameSuggestsDates(column);
  // From 1927 to 2091, or from 2009 to 2036.
  return numbers.least() >= (named ? 10'000 : 40'000) &&
         numbers.greatest() <= (named ? 70'000 : 50'000);
}

SortKey SortKeyOfNumber(const Cell& cell) {
  if (int64_t whole = 0; absl::SimpleAtoi(cell.text, &whole)) return {whole, 0};
  const double number = cell.number;
  const double whole = std::clamp(std::floor(number), -0x1p63, 0x1p63 - 1024);
  return {static_cast<int64_t>(whole), number - whole};
}

class NumberFit final : public FeatureFit {
 public:
  using FeatureFit::FeatureFit;

  absl::Status Add(Batch& batch, int column, Rows rows, int training) override {
    const auto cell_name = [&](size_t i) {
      return batch.Place(rows[i], column);
    };
    ABSL_ASSIGN_OR_RETURN(const auto numbers, batch.Numbers(column, rows));
    ABSL_RETURN_IF_ERROR(CheckIds(numbers, input().id_limit(), cell_name));
    const int64_t before = summary_.statistics().count();
    summary_.AddTraining(numbers.first(training), batch.units(), cell_name);
    CountValues(summary_.statistics().count() - before);
    for (size_t i = training; i < numbers.size(); ++i)
      summary_.AddValidation(numbers[i], [&] { return cell_name(i); });
    return absl::OkStatus();
  }

 private:
  void SaveSums(v1::ColumnSums& sums) const override { summary_.Save(sums); }

  absl::Status MergeSums(const v1::ColumnSums& sums) override {
    return summary_.Merge(sums);
  }

  absl::Status FinishFeature(const FitTotals& /*totals*/, v1::Feature& feature,
                             std::vector<std::string>& notes) const override {
    if (input().id_limit() == 0)
      ABSL_RETURN_IF_ERROR(summary_.Check(spec().csv()));
    const NumberStatistics& numbers = summary_.statistics();
    ABSL_ASSIGN_OR_RETURN(*feature.mutable_number(),
                          FeatureScaling(input(), feature.column(), numbers));
    if (StandardisesFeatures(input()) && !numbers.Vary())
      feature.set_constant(true);
    if (!options().listed &&
        LooksLikeSpreadsheetDates(feature.column(), numbers)) {
      notes.push_back(absl::StrFormat(
          "the column %s looks like a spreadsheet's dates, but is read as "
          "numbers, without weekdays or months; name it under "
          "%s.spreadsheet_dates, or under %s.numeric if it holds none",
          Quoted(feature.column()), input().key, input().key));
    }
    return absl::OkStatus();
  }

  NumberSummary summary_;
};

class NumberPacker final : public ColumnPacker {
 public:
  explicit NumberPacker(const ColumnEncoding& column)
      : encoding_(column.encoding),
        feature_(column.feature),
        id_limit_(feature_.id_limits().empty() ? column.id_limit()
                                               : feature_.id_limits(0)) {}

  absl::Status Pack(const PackTarget& target, const PackOptions& options,
                    const Interrupted& /*interrupted*/,
                    v1::Unseen& /*unseen*/) override {
    ABSL_ASSIGN_OR_RETURN(const auto numbers,
                          target.batch.Numbers(target.column(), target.rows));
    if (options.checks_outliers && !feature_.constant()) {
      ABSL_RETURN_IF_ERROR(CheckOutliers(numbers, target.batch.units(),
                                         feature_.number(), encoding_.version(),
                                         target));
    }
    ABSL_RETURN_IF_ERROR(CheckIds(
        numbers, id_limit_, [&](size_t i) { return target.CellName(i); }));
    ABSL_RETURN_IF_ERROR(PackNumbers(numbers, feature_.number(),
                                     encoding_.window().carry_forward(),
                                     target));
    // A constant column's weights were never trained, so it must stay at 0.
    for (size_t i = 0; feature_.constant() && i < numbers.size(); ++i)
      *target.At(i) = 0;
    return absl::OkStatus();
  }

 private:
  const v1::Encoding& encoding_;
  const v1::Feature& feature_;
  const int64_t id_limit_;
};

class NumberColumnKind final : public ColumnKind {
 public:
  NumberColumnKind()
      : ColumnKind(
            {.name = "number", .can_hold_ids = true, .ordered = "by number"}) {}

  bool Claims(const v1::ColumnEvidence& evidence,
              Detection::Reason reason) const override {
    if (reason == Detection::kListed) return !evidence.arrays();
    return reason == Detection::kCells && !HoldsDates(evidence) &&
           (evidence.words() == 0 || AreMixedFlags(evidence));
  }

  const ColumnList* ListedColumns(const v1::InputSpec& input) const override {
    return &input.numeric();
  }

  absl::Status Configure(const Detection& /*detection*/, v1::Feature& feature,
                         std::vector<std::string>& /*notes*/) const override {
    feature.mutable_number();
    return absl::OkStatus();
  }

  std::unique_ptr<ColumnFit> NewFit(const FitOptions& options) const override {
    return std::make_unique<NumberFit>(options);
  }

  std::vector<PackedSegment> Layout(
      const ColumnEncoding& /*column*/) const override {
    return {{.plain = 1}};
  }

  std::unique_ptr<ColumnPacker> NewPacker(
      const ColumnEncoding& column) const override {
    return std::make_unique<NumberPacker>(column);
  }

  std::vector<float> FillValues(const ColumnEncoding& column) const override {
    const v1::Scaling& scaling = column.feature.number();
    return {Scaled(NAN, scaling.mean(), scaling.offset(), scaling.scale())};
  }

  absl::StatusOr<std::vector<SortKey>> SortKeys(const v1::Feature& /*feature*/,
                                                Batch& batch,
                                                int column) const override {
    ABSL_ASSIGN_OR_RETURN(const auto cells, batch.Cells(column));
    std::vector<SortKey> keys;
    keys.reserve(cells.size());
    for (const Cell& cell : cells) {
      if (cell.IsWord())
        return NotANumberError(batch.Place(keys.size(), column), cell.text);
      if (!cell.IsNumber()) break;
      keys.push_back(SortKeyOfNumber(cell));
    }
    return keys;
  }

  ColumnDescription Describe(const ColumnEncoding& column,
                             const v1::DataSpec& spec) const override {
    const v1::Scaling& scaling = column.feature.number();
    return {
        .encoding = ScalingText(scaling),
        .missing = column.encoding.window().carry_forward()
                       ? kCarriedForwardText
                       : absl::StrFormat("filled with %g",
                                         scaling.origin() + scaling.mean()),
        .summary = FeatureScalingText(spec, column.input, column.id_limit()),
        .fields = ScalingFields(scaling)};
  }
};

}  // namespace

const ColumnKind& NumberKind() {
  static const ColumnKind& kind = *new NumberColumnKind;
  return kind;
}

}  // namespace lockstep
