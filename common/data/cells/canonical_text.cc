#include "common/data/cells/canonical_text.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "unicode/bytestream.h"
#include "unicode/normalizer2.h"

namespace lockstep {

std::string_view WithoutZeroFraction(std::string_view text) {
  const size_t first_digit = text.starts_with('-') ? 1 : 0;
  const size_t point = text.find_first_not_of("0123456789", first_digit);
  const bool whole = point != first_digit && point != std::string_view::npos &&
                     text[point] == '.' && point + 1 < text.size() &&
                     text.find_last_not_of('0') == point;
  return whole ? text.substr(0, point) : text;
}

std::string PlainNumber(std::string_view text) {
  // A whole number stays text, because a decimal may have more digits than a
  // double holds.
  const std::string_view whole = WithoutZeroFraction(text);
  if (whole.find_first_of(".eE") == std::string_view::npos)
    return std::string(whole);
  double value = 0;
  std::from_chars(text.begin(), text.end(), value);
  std::array<char, 32> digits;
  const auto write = [&](auto number) {
    return std::string(digits.data(),
                       std::to_chars(digits.begin(), digits.end(), number).ptr);
  };
  if (value == std::trunc(value) && std::abs(value) < 0x1p63)
    return write(static_cast<int64_t>(value));
  const auto narrow = static_cast<float>(value);
  return narrow == value ? write(narrow) : write(value);
}

std::optional<std::string> ComposedText(std::string_view text) {
  if (std::ranges::none_of(text, [](char c) { return (c & 0x80) != 0; }))
    return std::nullopt;
  UErrorCode error = U_ZERO_ERROR;
  std::string composed;
  icu::StringByteSink<std::string> sink(&composed);
  icu::Normalizer2::getNFCInstance(error)->normalizeUTF8(0, text, sink, nullptr,
                                                         error);
  absl::StrReplaceAll({{"\xC2\xA0", " "}}, &composed);
  return U_FAILURE(error) || composed == text ? std::nullopt
                                              : std::optional(composed);
}

}  // namespace lockstep
