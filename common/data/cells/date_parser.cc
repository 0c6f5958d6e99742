#include "common/data/cells/date_parser.h"

#include <algorithm>
#include <array>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_replace.h"
#include "absl/time/time.h"

namespace lockstep {
namespace {

constexpr std::string_view kDigits = "0123456789";

struct Format {
  std::string text;
  // If set, the format holds only in that order.
  std::optional<v1::DateOrder> order;
};

// The shape of a text has 0 for each digit, a for each word, and no space next
// to a word. So 1 March 2026 and 2 Apr 1999 both have the shape 0a0000.
std::string ShapeOf(std::string_view text) {
  std::string shape;
  for (const char c : text) {
    if (absl::ascii_isalpha(c)) {
      if (shape.ends_with(' ')) shape.pop_back();
      if (!shape.ends_with('a')) shape += 'a';
    } else if (c != ' ' || (!shape.ends_with('a') && !shape.ends_with(' '))) {
      shape += absl::ascii_isdigit(c) ? '0' : c;
    }
  }
  return shape;
}

// A list of formats for absl::ParseTime, indexed by the shapes of the texts
// that they match. Trying each format in turn would be slow. It would also
// accept too much, because ParseTime takes even 3:1 for a time.
class Formats {
 public:
  void Add(const Format& format) {
    AddShapes(format, absl::StrReplaceAll(format.text, {{"%E4Y", "0000"},
                                                        {"%y", "00"},
                                                        {"%M", "00"},
                                                        {"%S", "00"},
                                                        {"%b", "a"},
                                                        {"%p", "a"}}));
  }

  // Returns the seconds since 1970.
  std::optional<int64_t> Parse(std::string_view text,
                               std::optional<v1::DateOrder> order = {}) const {
    const auto found = by_shape_.find(ShapeOf(text));
    if (found == by_shape_.end()) return std::nullopt;
    for (const Format& format : found->second) {
      absl::Time time;
      if ((!format.order || format.order == order) &&
          absl::ParseTime(format.text, text, &time, nullptr))
        return absl::ToUnixSeconds(time);
    }
    return std::nullopt;
  }

 private:
  // Each field that is left in `sample` may have one digit or two.
  void AddShapes(const Format& format, std::string sample) {
    const size_t field = sample.find('%');
    if (field == std::string::npos) {
      by_shape_[ShapeOf(sample)].push_back(format);
      return;
    }
    AddShapes(format, std::string(sample).replace(field, 2, "00"));
    AddShapes(format, sample.replace(field, 2, "0"));
  }

  absl::flat_hash_map<std::string, std::vector<Format>> by_shape_;
};

Formats DateFormats() {
  Formats formats;
  for (const Format& format :
       std::vector<Format>{{"%E4Y-%m-%d"},
                           {"%d-%m-%E4Y", v1::DAY_FIRST},
                           {"%d-%m-%y", v1::DAY_FIRST},
                           {"%m-%d-%E4Y", v1::MONTH_FIRST},
                           {"%m-%d-%y", v1::MONTH_FIRST},
                           {"%y-%m-%d", v1::YEAR_FIRST}}) {
    for (const char* separator : {"-", "/", ".", ". "}) {
      formats.Add(
          {absl::StrReplaceAll(format.text, {{"-", separator}}), format.order});
    }
  }
  formats.Add({"%y %b %d", v1::YEAR_FIRST});
  for (const char* format :
       {"%E4Y年%m月%d日", "%E4Y年%m月%d", "%E4Y %b %d", "%d %b %E4Y",
        "%d %b %y", "%b %d %E4Y", "%b %d %y"})
    formats.Add({format});
  return formats;
}

Formats FormatsOf(std::initializer_list<const char*> texts) {
  Formats formats;
  for (const char* text : texts) formats.Add({text});
  return formats;
}

// In a date with a month's name, any separator is as good as a space.
std::string WithoutSeparators(std::string_view text) {
  std::string plain(text);
  if (std::ranges::none_of(text, absl::ascii_isalpha)) return plain;
  std::ranges::replace_if(
      plain, [](char c) { return absl::StrContains("-/.,", c); }, ' ');
  return absl::StrReplaceAll(absl::AsciiStrToLower(plain), {{"sept ", "sep "}});
}

std::string_view WithoutWeekday(std::string_view text) {
  const size_t end = text.find_first_of(",. ");
  const size_t rest = text.find_first_not_of(",. ", end);
  absl::Time unused;
  // ParseTime does not know Tues and Thurs, so they are cut to three letters.
  return rest != std::string_view::npos && absl::ascii_isalpha(text[0]) &&
                 absl::ParseTime("%a", text.substr(0, end <= 5 ? 3 : end),
                                 &unused, nullptr)
             ? text.substr(rest)
             : text;
}

std::optional<int64_t> ParseDate(std::string_view text,
                                 std::optional<v1::DateOrder> order) {
  static const auto& formats = *new Formats(DateFormats());
  // 1.2.10 is more likely a version number.
  if (text.size() < 8 && std::ranges::count(text, '.') == 2)
    return std::nullopt;
  return formats.Parse(WithoutSeparators(text), order);
}

// A month, such as 2026-03, stands for its first day.
std::optional<int64_t> ParseMonth(std::string_view text) {
  static const auto& formats =
      *new Formats(FormatsOf({"%E4Y-%m", "%E4Y/%m", "%m/%E4Y", "%b %E4Y"}));
  const std::optional<int64_t> seconds = formats.Parse(WithoutSeparators(text));
  const int64_t year = (absl::CivilSecond() + seconds.value_or(0)).year();
  // 2026-3 and 1234-05 are more likely codes.
  return year >= 1900 && year < 2100 &&
                 text.find_first_of("-/") + 2 != text.size()
             ? seconds
             : std::nullopt;
}

// Removes the fraction of a second from the time, and returns it.
double TakeFraction(std::string& time) {
  const size_t separator = time.find_first_of(".,", 6);
  if (separator == std::string::npos) return 0;
  const size_t end =
      std::min(time.find_first_not_of(kDigits, separator + 1), time.size());
  double fraction = 0;
  if (absl::SimpleAtod("0." + time.substr(separator + 1, end - separator - 1),
                       &fraction))
    time.erase(separator, end - separator);
  return fraction;
}

std::optional<Timestamp> ParseTimeOfDay(std::string_view text) {
  static const auto& formats = *new Formats(
      FormatsOf({"%H:%M", "%H:%M:%S", "%I:%M %p", "%I:%M:%S %p", "%H.%M",
                 "%H.%M.%S", "%I.%M %p", "%I.%M.%S %p", "%H%M", "%H%M%S"}));
  std::string time(absl::StripTrailingAsciiWhitespace(text));
  const double fraction = TakeFraction(time);
  // Some write 0:30 pm for 12:30 pm.
  if (const size_t hour = time.find_first_not_of('0');
      absl::EndsWithIgnoreCase(time, "m") && hour > 0 && time[hour] == ':')
    time.replace(0, hour, "12");
  const std::optional<int64_t> second = formats.Parse(time);
  if (!second || *second >= kSecondsPerDay) return std::nullopt;
  return Timestamp{.second = *second, .fraction = fraction};
}

// `date` is in seconds since 1970, and `text` is a time and perhaps its zone.
std::optional<Timestamp> AtTime(int64_t date, std::string_view text) {
  const size_t zone = std::min(text.find_first_of("+-ZUG"), text.size());
  const std::optional<Timestamp> time = ParseTimeOfDay(text.substr(0, zone));
  const std::optional<int32_t> offset = ParseOffset(text.substr(zone));
  if (!time || (zone < text.size() && !offset)) return std::nullopt;
  Timestamp timestamp =
      Timestamp::FromUnixSeconds(date + *time->second - offset.value_or(0));
  timestamp.fraction = time->fraction;
  timestamp.offset = offset;
  return timestamp;
}

}  // namespace

std::optional<int32_t> ParseOffset(std::string_view text) {
  if (text == "Z" || text == "UTC" || text == "GMT") return 0;
  absl::Time time;
  if (text.find_first_of("+-") != 0 ||
      !absl::ParseTime("%Ez", text, &time, nullptr))
    return std::nullopt;
  return -absl::ToUnixSeconds(time);
}

std::optional<Timestamp> ParseTimestamp(std::string_view text,
                                        std::optional<v1::DateOrder> order) {
  constexpr size_t kLongest = 80;
  if (text.size() > kLongest || std::ranges::none_of(text, absl::ascii_isdigit))
    return std::nullopt;
  // A time without a date, such as 9:30 or 14:05.
  if (const size_t colon = text.find(':'); colon == 1 || colon == 2)
    return ParseTimeOfDay(text);
  text = WithoutWeekday(text);
  // ISO 8601's basic format, such as 20260301T1405.
  if (absl::Time date;
      text.find('T') == 8 && text.find_first_not_of(kDigits) == 8 &&
      absl::ParseTime("%E4Y%m%d", text.substr(0, 8), &date, nullptr))
    return AtTime(absl::ToUnixSeconds(date), text.substr(9));
  // Try each point where a date could end and a time begin. The shortest date,
  // such as 1/3/26, has six characters.
  constexpr std::string_view kBeforeTime = "T,: ";
  for (size_t end = text.find_first_of(kBeforeTime, 6);
       end != std::string_view::npos;
       end = text.find_first_of(kBeforeTime, end + 1)) {
    const size_t time = text.find_first_not_of(kBeforeTime, end);
    if (const auto date = ParseDate(text.substr(0, end), order);
        date && time != std::string_view::npos)
      return AtTime(*date, text.substr(time));
  }
  std::optional<int64_t> date = ParseDate(text, order);
  if (!date) date = ParseMonth(text);
  return date ? std::optional(Timestamp::FromUnixSeconds(*date)) : std::nullopt;
}

std::optional<Timestamp> ParseDottedTime(std::string_view text) {
  // 1.10.12 is more likely a version number.
  const bool fits =
      (text.size() >= 8 && text[2] == '.' && text[5] == '.') ||
      (text.size() == 7 && text[1] == '.' && text.ends_with(".00"));
  return fits ? ParseTimeOfDay(text) : std::nullopt;
}

bool StartsWithDate(std::string_view text) {
  const std::string_view start =
      text.substr(0, text.find_first_not_of("0123456789:", text.find(':')));
  return std::ranges::any_of(
             std::array{v1::DAY_FIRST, v1::MONTH_FIRST, v1::YEAR_FIRST},
             [&](v1::DateOrder order) {
               return ParseTimestamp(text, order) ||
                      (start != text &&
                       ParseTimestamp(start, order).value_or(Timestamp()).day);
             }) ||
         ParseDottedTime(text);
}

std::string OrderName(v1::DateOrder order) {
  return absl::AsciiStrToLower(v1::DateOrder_Name(order));
}

}  // namespace lockstep
