// A column of dates, times of day, or both; v1::Calendar stores its encoding. A
// date gives the network its scaled day since 1970, its day of the month, and
// its month and weekday one-hot. A time gives its scaled second of the day and
// its hour one-hot. ParseTimestamp() in data/cells reads the text of a cell.
#include <algorithm>
#include <cmath>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/time/civil_time.h"
#include "common/base/messages.h"
#include "common/data/cells/date_parser.h"
#include "common/data/cells/time_zone.h"
#include "common/data/columns/column_kind.h"
#include "common/data/columns/local_time.h"
#include "common/data/columns/scaling.h"
#include "common/data/statistics/number_summary.h"

namespace lockstep {
namespace {

// In the order of ColumnEvidence.dates_by_order.
constexpr v1::DateOrder kDateOrders[] = {v1::DAY_FIRST, v1::MONTH_FIRST,
                                         v1::YEAR_FIRST};

// Counts the ways in which a word can be read as a date, and returns one of its
// readings if it has any.
std::optional<Timestamp> SurveyWord(const SurveyedCells& survey, int row,
                                    v1::ColumnEvidence& evidence) {
  const std::string_view word = survey.cells[row].text;
  std::optional<Timestamp> timestamp = ParseTimestamp(word, std::nullopt);
  if (!timestamp && !StartsWithDate(word)) return std::nullopt;
  evidence.set_dates(evidence.dates() + 1);
  if (timestamp) return timestamp;
  // 00.00.00 does not count, as it may be a placeholder for a missing date.
  evidence.set_dotted_times(
      evidence.dotted_times() +
      (ParseDottedTime(word).value_or(Timestamp()).second > 0));
  evidence.mutable_dates_by_order()->resize(std::size(kDateOrders));
  for (int i = 0; i < std::ssize(kDateOrders); ++i) {
    if (const auto ordered = ParseTimestamp(word, kDateOrders[i])) {
      ++(*evidence.mutable_dates_by_order())[i];
      timestamp = ordered;
    }
  }
  if (timestamp && !evidence.has_unordered_date()) {
    evidence.set_unordered_date(absl::StrCat(
        survey.batch.Place(row, survey.column), ": ", Quoted(word)));
  }
  return timestamp;
}

// Notes the zone of a column that the file stores as timestamps.
absl::Status SurveyStoredZone(const SurveyedCells& survey, PlacedTexts& zones) {
  ABSL_ASSIGN_OR_RETURN(
      const auto timestamps,
      survey.batch.Timestamps(survey.column, survey.rows, {}));
  for (size_t i = 0; i < timestamps.size(); ++i) {
    if (!timestamps[i].second) continue;
    zones.Note(survey.batch.ZoneOf(survey.column), [&] {
      return survey.batch.Place(survey.rows[i], survey.column);
    });
    break;
  }
  return absl::OkStatus();
}

// Decides how 01/03/2026 is read. It is an error if two orders fit equally.
absl::Status ChooseDateOrder(const v1::ColumnEvidence& evidence,
                             const v1::CsvOptions& csv,
                             v1::Calendar& calendar) {
  if (evidence.dotted_times() > 0 &&
      evidence.dotted_times() > std::ranges::max(evidence.dates_by_order())) {
    calendar.set_dotted_times(true);
    return absl::OkStatus();
  }
  if (csv.has_date_order()) calendar.set_order(csv.date_order());
  if (csv.has_date_order() || !evidence.has_unordered_date())
    return absl::OkStatus();
  // If no order fits every date, the fit will name a date that the best order
  // cannot read.
  const int64_t most = std::ranges::max(evidence.dates_by_order());
  std::vector<std::string> best;
  for (int i = 0; i < std::ssize(kDateOrders); ++i) {
    if (evidence.dates_by_order(i) != most) continue;
    best.push_back(OrderName(kDateOrders[i]));
    calendar.set_order(kDateOrders[i]);
  }
  if (best.size() == 1) return absl::OkStatus();
  return BadInput(
      "%s is a date, and the column does not show which part is the day and "
      "which the month; set data.csv.date_order to %s, or name the column "
      "under data.categorical",
      evidence.unordered_date(), absl::StrJoin(best, " or "));
}

class DateFit final : public FeatureFit {
 public:
  using FeatureFit::FeatureFit;

  absl::Status Add(Batch& batch, int column, Rows rows, int training) override {
    ABSL_ASSIGN_OR_RETURN(
        const std::vector<Timestamp> timestamps,
        LocalTimestamps(batch, column, rows, options().feature.calendar()));
    for (const Timestamp& each : absl::MakeSpan(timestamps).first(training)) {
      if (!each.second) continue;
      CountValues(1);
      if (each.day) days_.Add(static_cast<float>(*each.day));
      NoteSecond(*each.second);
    }
    return absl::OkStatus();
  }

 private:
  void NoteSecond(int32_t second) {
    if (seconds_.empty() || (seconds_.size() == 1 && seconds_[0] != second))
      seconds_.push_back(second);
  }

  void SaveSums(v1::ColumnSums& sums) const override {
    *sums.add_numbers() = days_.Sums();
    sums.mutable_seconds()->Add(seconds_.begin(), seconds_.end());
  }

  absl::Status MergeSums(const v1::ColumnSums& sums) override {
    if (sums.numbers_size() != 1) return MismatchedResultError();
    days_.Merge(sums.numbers(0));
    for (const int32_t second : sums.seconds()) NoteSecond(second);
    return absl::OkStatus();
  }

  absl::Status FinishFeature(
      const FitTotals& /*totals*/, v1::Feature& feature,
      std::vector<std::string>& /*notes*/) const override {
    v1::Calendar& calendar = *feature.mutable_calendar();
    const bool times_vary = seconds_.size() > 1;
    if (days_.count() > 0) {
      *calendar.mutable_day() = days_.Standardised();
      if (!days_.Vary()) calendar.mutable_day()->set_scale(INFINITY);
    }
    calendar.set_time_of_day(times_vary || days_.count() == 0);
    if (!days_.Vary() && !times_vary && feature.missing_rows() == 0)
      feature.set_constant(true);
    return absl::OkStatus();
  }

  NumberStatistics days_;
  // The first two different seconds of the day: enough to know if they vary.
  std::vector<int32_t> seconds_;
};

class DatePacker final : public ColumnPacker {
 public:
  explicit DatePacker(const v1::Feature& feature) : feature_(feature) {}

  absl::Status Pack(const PackTarget& target, const PackOptions& /*options*/,
                    const Interrupted& /*interrupted*/,
                    v1::Unseen& /*unseen*/) override {
    const v1::Calendar& calendar = feature_.calendar();
    ABSL_ASSIGN_OR_RETURN(
        std::vector<Timestamp> timestamps,
        LocalTimestamps(target.batch, target.column(), target.rows, calendar));
    if (feature_.constant()) std::ranges::fill(timestamps, Timestamp());
    for (size_t i = 0; i < timestamps.size(); ++i) {
      const Timestamp& timestamp = timestamps[i];
      float* packed = target.At(i);
      if (calendar.has_day() && timestamp.second && !timestamp.day) {
        return BadInput(
            "%s: is a time without the date that the column's other rows have; "
            "add it",
            target.CellName(i));
      }
      if (calendar.has_day())
        packed = PackDay(timestamp.day, calendar.day(), packed);
      if (calendar.time_of_day()) PackSecond(timestamp.second, packed);
    }
    return absl::OkStatus();
  }

 private:
  // Returns the end of what it wrote. A missing value gives zeros.
  static float* PackDay(std::optional<int32_t> day, const v1::Scaling& scaling,
                        float* packed) {
    // If training had only one date, every date counts as that one. The network
    // then sees only whether it is there.
    if (day && std::isinf(scaling.scale())) day = scaling.offset();
    const absl::CivilDay date = absl::CivilDay() + day.value_or(0);
    *packed++ = day ? Scaled(*day, 0, scaling.offset(), scaling.scale()) : 0;
    *packed++ =
        day ? Scaled(date.day(), 0, kDayOfMonth.offset, kDayOfMonth.scale) : 0;
    *packed++ = day ? date.month() - 1 : -1;
    *packed++ = day ? static_cast<int>(absl::GetWeekday(date)) : -1;
    return packed;
  }

  static void PackSecond(std::optional<int32_t> second, float* packed) {
    const int hour = second ? *second / 3600 : -1;
    packed[0] =
        second ? Scaled(*second, 0, kSecondOfDay.offset, kSecondOfDay.scale)
               : 0;
    packed[1] = hour;
  }

  const v1::Feature& feature_;
};

class DateColumnKind final : public ColumnKind {
 public:
  DateColumnKind()
      : ColumnKind({.name = "calendar",
                    .is_time = true,
                    .ordered = "by date and time"}) {}

  absl::Status Survey(const SurveyedCells& survey,
                      v1::ColumnEvidence& evidence) const override {
    PlacedTexts zones;
    zones.Merge(evidence.zones());
    if (survey.batch.TypeOf(survey.column) == ColumnType::kTimestamp)
      ABSL_RETURN_IF_ERROR(SurveyStoredZone(survey, zones));
    for (const int row : survey.words) {
      if (const auto timestamp = SurveyWord(survey, row, evidence)) {
        zones.Note(timestamp->offset ? OffsetName(*timestamp->offset) : "",
                   [&] { return survey.batch.Place(row, survey.column); });
      }
    }
    zones.Save(*evidence.mutable_zones());
    return absl::OkStatus();
  }

  void MergeEvidence(const v1::ColumnEvidence& later,
                     v1::ColumnEvidence& evidence) const override {
    evidence.set_dates(evidence.dates() + later.dates());
    evidence.set_dotted_times(evidence.dotted_times() + later.dotted_times());
    evidence.mutable_dates_by_order()->resize(std::size(kDateOrders));
    for (int i = 0; i < later.dates_by_order_size(); ++i)
      (*evidence.mutable_dates_by_order())[i] += later.dates_by_order(i);
    if (!evidence.has_unordered_date() && later.has_unordered_date())
      evidence.set_unordered_date(later.unordered_date());
    PlacedTexts zones;
    zones.Merge(evidence.zones());
    zones.Merge(later.zones());
    zones.Save(*evidence.mutable_zones());
  }

  bool Claims(const v1::ColumnEvidence& evidence,
              Detection::Reason reason) const override {
    return reason == Detection::kListed ||
           (reason == Detection::kCells && HoldsDates(evidence));
  }

  const ColumnList* ListedColumns(const v1::InputSpec& input) const override {
    return &input.spreadsheet_dates();
  }

  absl::Status Configure(const Detection& detection, v1::Feature& feature,
                         std::vector<std::string>& notes) const override {
    v1::Calendar& calendar = *feature.mutable_calendar();
    if (detection.reason == Detection::kListed) calendar.set_spreadsheet(true);
    ABSL_RETURN_IF_ERROR(
        ChooseDateOrder(detection.evidence, detection.spec.csv(), calendar));
    // Timestamps sort the same way in every zone.
    if (detection.is_sort_key) return absl::OkStatus();
    return ChooseTimeZone(detection.evidence, detection.spec, feature, notes);
  }

  std::unique_ptr<ColumnFit> NewFit(const FitOptions& options) const override {
    return std::make_unique<DateFit>(options);
  }

  std::vector<PackedSegment> Layout(
      const ColumnEncoding& column) const override {
    const v1::Calendar& calendar = column.feature.calendar();
    std::vector<PackedSegment> layout;
    if (calendar.has_day())
      layout = {{.plain = 2, .one_hot = 12}, {.one_hot = 7}};
    if (calendar.time_of_day()) layout.push_back({.plain = 1, .one_hot = 24});
    return layout;
  }

  std::unique_ptr<ColumnPacker> NewPacker(
      const ColumnEncoding& column) const override {
    return std::make_unique<DatePacker>(column.feature);
  }

  absl::StatusOr<std::vector<SortKey>> SortKeys(const v1::Feature& feature,
                                                Batch& batch,
                                                int column) const override {
    ABSL_ASSIGN_OR_RETURN(
        const auto timestamps,
        batch.Timestamps(column, batch.AllRows(), feature.calendar()));
    std::vector<SortKey> keys;
    keys.reserve(timestamps.size());
    for (const Timestamp& timestamp : timestamps) {
      if (!timestamp.second) break;
      keys.emplace_back(timestamp.UnixSeconds(), timestamp.fraction);
    }
    return keys;
  }

  bool IsSound(const ColumnEncoding& column) const override {
    const v1::Calendar& calendar = column.feature.calendar();
    return calendar.has_day() || calendar.time_of_day();
  }

  std::optional<std::string_view> ConflictingKey(
      const ColumnEncoding& column, const v1::DataSpec& spec) const override {
    if (spec.has_time_zone() &&
        spec.time_zone() != CalendarZone(column.feature.calendar()))
      return "time_zone";
    return std::nullopt;
  }

  ColumnDescription Describe(const ColumnEncoding& column,
                             const v1::DataSpec& /*spec*/) const override {
    const v1::Calendar& calendar = column.feature.calendar();
    std::vector<std::string> parts;
    if (calendar.has_day())
      parts = {"days", "day of month", "month", "weekday"};
    if (calendar.time_of_day())
      parts.insert(parts.end(), {"time of day", "hour"});
    std::string text = absl::StrJoin(parts, ", ");
    ColumnDescription::Value order;
    ColumnDescription::Value zone;
    if (calendar.has_order()) {
      order = OrderName(calendar.order());
      text += "; read " + OrderName(calendar.order());
    }
    if (calendar.has_zone()) {
      zone = calendar.zone();
      text += "; on the clock of " + Printable(calendar.zone());
    }
    return {.encoding = text,
            .missing = "as zeros",
            .fields = {
                {"parts", parts}, {"date_order", order}, {"time_zone", zone}}};
  }
};

}  // namespace

const ColumnKind& DateKind() {
  static const ColumnKind& kind = *new DateColumnKind;
  return kind;
}

}  // namespace lockstep
