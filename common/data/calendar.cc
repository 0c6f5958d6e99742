#include "common/data/calendar.h"

#include <algorithm>
#include <array>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "absl/time/civil_time.h"

namespace lockstep {
namespace {

struct Part {
  int value = 0;
  int digits = 0;
  bool is_month_name = false;
};

Part TakeNumber(std::string_view& text, int most_digits) {
  Part part;
  for (; part.digits < most_digits && !text.empty() &&
         absl::ascii_isdigit(text[0]);
       ++part.digits, text.remove_prefix(1))
    part.value = 10 * part.value + (text[0] - '0');
  return part;
}

Part TakeNumberOrMonth(std::string_view& text) {
  constexpr std::string_view kMonths[] = {
      "january", "february", "march",     "april",   "may",      "june",
      "july",    "august",   "september", "october", "november", "december"};
  const std::string_view word(
      text.begin(), std::ranges::find_if_not(text, absl::ascii_isalpha));
  for (int i = 0; word.size() >= 3 && i < std::ssize(kMonths); ++i) {
    if (!absl::StartsWithIgnoreCase(kMonths[i], word)) continue;
    text.remove_prefix(word.size());
    return {.value = i + 1, .is_month_name = true};
  }
  return TakeNumber(text, 4);
}

std::string_view TakeAnyOf(std::string_view& text, std::string_view allowed) {
  const std::string_view taken =
      text.substr(0, text.find_first_not_of(allowed));
  text.remove_prefix(taken.size());
  return taken;
}

void SkipWeekday(std::string_view& text) {
  constexpr std::string_view kDays[] = {"monday",   "tuesday", "wednesday",
                                        "thursday", "friday",  "saturday",
                                        "sunday"};
  const std::string_view word = text.substr(0, text.find_first_of(",. "));
  if (word.size() < 3 || std::ranges::none_of(kDays, [&](std::string_view day) {
        return absl::StartsWithIgnoreCase(day, word);
      }))
    return;
  text.remove_prefix(word.size());
  TakeAnyOf(text, ",. ");
}

std::optional<int32_t> DayOf(Part year, Part month, Part day) {
  if ((year.digits != 2 && year.digits != 4) || month.digits > 2 ||
      day.digits < 1 || day.digits > 2)
    return std::nullopt;
  // As POSIX reads them.
  if (year.digits == 2) year.value += year.value < 69 ? 2000 : 1900;
  const absl::CivilDay date(year.value, month.value, day.value);
  if (date.month() != month.value || date.day() != day.value)
    return std::nullopt;
  return date - absl::CivilDay();
}

// 2026-03, 03/2026 and Mar 2026 stand for the month's first day.
std::optional<int32_t> MonthOf(Part a, std::string_view mark, Part b) {
  constexpr Part kFirst = {1, 1};
  const auto is_year = [](Part part) {
    return part.digits == 4 && part.value >= 1900 && part.value < 2100;
  };
  if (is_year(a) && b.digits == 2 && (mark == "-" || mark == "/"))
    return DayOf(a, b, kFirst);
  if (is_year(b) && (a.is_month_name || mark == "/"))
    return DayOf(b, a, kFirst);
  return std::nullopt;
}

std::optional<int32_t> TakeDate(std::string_view& text,
                                std::optional<v1::DateOrder> order) {
  SkipWeekday(text);
  const Part a = TakeNumberOrMonth(text);
  if (a.digits == 0 && !a.is_month_name) return std::nullopt;
  const auto take_mark = [&](std::string_view sign) {
    return absl::ConsumePrefix(&text, sign) ? std::string_view("-")
                                            : TakeAnyOf(text, "-/., ");
  };
  const std::string_view mark = take_mark("年");
  if (mark.empty() && a.digits == 4 && text.size() > 4 && text[4] == 'T') {
    const Part month = TakeNumber(text, 2);
    return DayOf(a, month, TakeNumber(text, 2));
  }
  const Part b = TakeNumberOrMonth(text);
  if (text.empty()) return MonthOf(a, mark, b);
  const std::string_view second_mark = take_mark("月");
  const Part c = TakeNumber(text, 4);
  absl::ConsumePrefix(&text, "日");
  if (!a.is_month_name && !b.is_month_name) {
    // 1.2.10 is a version.
    const bool fit =
        mark == "-" || mark == "/" ||
        ((mark == "." || mark == ". ") && a.digits + b.digits + c.digits >= 6);
    if (!fit || mark != second_mark) return std::nullopt;
  }
  if (a.is_month_name) return DayOf(c, a, b);
  if (a.digits == 4 || (order == v1::YEAR_FIRST && c.digits < 4))
    return DayOf(a, b, c);
  if (b.is_month_name || order == v1::DAY_FIRST) return DayOf(c, b, a);
  return order == v1::MONTH_FIRST ? DayOf(c, a, b) : std::nullopt;
}

// After a date, its parts may also have points between them, or nothing.
std::optional<int32_t> TakeTime(std::string_view& text, bool after_date) {
  Part hour = TakeNumber(text, 2);
  const std::string_view mark = TakeAnyOf(text, ":.");
  if (hour.digits == 0 || (mark != ":" && !after_date)) return std::nullopt;
  const Part minute = TakeNumber(text, 2);
  Part second = {.digits = 2};
  if (text.size() > mark.size() && absl::ascii_isdigit(text[mark.size()]) &&
      absl::ConsumePrefix(&text, mark)) {
    second = TakeNumber(text, 2);
    if (!TakeAnyOf(text, ".,").empty()) TakeAnyOf(text, "0123456789");
  }
  TakeAnyOf(text, " ");
  if (const bool pm = absl::StartsWithIgnoreCase(text, "pm");
      hour.value <= 12 && (pm || absl::StartsWithIgnoreCase(text, "am"))) {
    hour.value = hour.value % 12 + (pm ? 12 : 0);
    text.remove_prefix(2);
  }
  if (hour.value > 23 || minute.digits != 2 || minute.value > 59 ||
      second.digits != 2 || second.value > 59)
    return std::nullopt;
  return (hour.value * 60 + minute.value) * 60 + second.value;
}

// Seconds ahead of UTC.
std::optional<int> ParseOffset(std::string_view text) {
  TakeAnyOf(text, " ");
  if (text.empty() || text == "Z" || text == "UTC" || text == "GMT") return 0;
  const std::string_view sign = TakeAnyOf(text, "+-");
  const Part hours = TakeNumber(text, 2);
  absl::ConsumePrefix(&text, ":");
  const Part minutes = TakeNumber(text, 2);
  if (sign.size() != 1 || hours.digits != 2 || !text.empty())
    return std::nullopt;
  return (sign == "-" ? -60 : 60) * (hours.value * 60 + minutes.value);
}

}  // namespace

Moment Moment::FromUnixSeconds(int64_t seconds) {
  const int64_t second =
      (seconds % kSecondsPerDay + kSecondsPerDay) % kSecondsPerDay;
  return {seconds / kSecondsPerDay - (seconds % kSecondsPerDay < 0 ? 1 : 0),
          second};
}

std::optional<Moment> ParseMoment(std::string_view text,
                                  std::optional<v1::DateOrder> order) {
  std::string_view rest = text;
  if (const auto second = TakeTime(rest, /*after_date=*/false);
      second && rest.empty())
    return Moment{.second = second};
  const std::optional<int32_t> day = TakeDate(text, order);
  if (!day) return std::nullopt;
  if (text.empty()) return Moment{day, 0};
  if (TakeAnyOf(text, "T,: ").empty()) return std::nullopt;
  const std::optional<int32_t> second = TakeTime(text, /*after_date=*/true);
  const std::optional<int> offset = ParseOffset(text);
  if (!second || !offset) return std::nullopt;
  return Moment::FromUnixSeconds(int64_t{*day} * kSecondsPerDay + *second -
                                 *offset);
}

bool StartsWithDate(std::string_view text) {
  return std::ranges::any_of(
      std::array{v1::DAY_FIRST, v1::MONTH_FIRST, v1::YEAR_FIRST},
      [&](v1::DateOrder order) {
        std::string_view rest = text;
        return ParseMoment(text, order) ||
               (TakeDate(rest, order) && !TakeAnyOf(rest, "T,: ").empty() &&
                TakeTime(rest, /*after_date=*/false));
      });
}

std::string OrderName(v1::DateOrder order) {
  return absl::AsciiStrToLower(v1::DateOrder_Name(order));
}

}  // namespace lockstep
