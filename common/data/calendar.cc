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

std::optional<int32_t> TakeDate(std::string_view& text,
                                std::optional<v1::DateOrder> order) {
  const Part a = TakeNumberOrMonth(text);
  const std::string_view mark = TakeAnyOf(text, "-/., ");
  const Part b = TakeNumberOrMonth(text);
  const std::string_view second_mark = TakeAnyOf(text, "-/., ");
  const Part c = TakeNumber(text, 4);
  if (!a.is_month_name && !b.is_month_name) {
    // 1.2.10 is a version.
    const bool fit = mark == "-" || mark == "/" ||
                     (mark == "." && a.digits + b.digits + c.digits >= 6);
    if (!fit || mark != second_mark) return std::nullopt;
  }
  if (a.digits == 4) {
    order = v1::YEAR_FIRST;
  } else if (a.is_month_name || b.is_month_name) {
    order = a.is_month_name ? v1::MONTH_FIRST : v1::DAY_FIRST;
  }
  if (!order) return std::nullopt;
  auto [year, month, day] = order == v1::YEAR_FIRST  ? std::array{a, b, c}
                            : order == v1::DAY_FIRST ? std::array{c, b, a}
                                                     : std::array{c, a, b};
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

std::optional<int32_t> TakeTime(std::string_view& text) {
  Part hour = TakeNumber(text, 2);
  if (hour.digits == 0 || !absl::ConsumePrefix(&text, ":")) return std::nullopt;
  const Part minute = TakeNumber(text, 2);
  Part second = {.digits = 2};
  if (absl::ConsumePrefix(&text, ":")) {
    second = TakeNumber(text, 2);
    if (absl::ConsumePrefix(&text, ".")) TakeAnyOf(text, "0123456789");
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
  if (const auto second = TakeTime(rest); second && rest.empty())
    return Moment{.second = second};
  const std::optional<int32_t> day = TakeDate(text, order);
  if (!day) return std::nullopt;
  if (text.empty()) return Moment{day, 0};
  if (TakeAnyOf(text, "T, ").empty()) return std::nullopt;
  const std::optional<int32_t> second = TakeTime(text);
  const std::optional<int> offset = ParseOffset(text);
  if (!second || !offset) return std::nullopt;
  return Moment::FromUnixSeconds(int64_t{*day} * kSecondsPerDay + *second -
                                 *offset);
}

std::string OrderName(v1::DateOrder order) {
  return absl::AsciiStrToLower(v1::DateOrder_Name(order));
}

}  // namespace lockstep
