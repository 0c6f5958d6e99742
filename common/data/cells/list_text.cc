#include "common/data/cells/list_text.h"

#include <algorithm>

#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/strip.h"
#include "unicode/utf16.h"

namespace lockstep {
namespace {

constexpr std::string_view kBetweenItems = ", \t\r\n";

// The length of the quoted string at the start, with its quotes, or 0 if it
// does not end.
size_t QuotedLength(std::string_view text) {
  for (size_t at = 1; at < text.size(); at += text[at] == '\\' ? 2 : 1) {
    if (text[at] == text[0]) return at + 1;
  }
  return 0;
}

// The number that `count` hexadecimal digits after `start` spell, or else 0.
uint32_t HexAfter(std::string_view text, std::string_view start, size_t count) {
  uint32_t code = 0;
  return absl::ConsumePrefix(&text, start) && text.size() >= count &&
                 absl::SimpleHexAtoi(text.substr(0, count), &code)
             ? code
             : 0;
}

// Respells the escapes that mean another thing in C: Python's \xa0, and JSON's
// \/ and surrogate pairs.
std::string WithEscapesOfC(std::string_view text) {
  std::string respelled;
  while (!text.empty()) {
    size_t size = std::min<size_t>(text[0] == '\\' ? 2 : 1, text.size());
    if (const uint32_t code = HexAfter(text, "\\x", 2)) {
      absl::StrAppendFormat(&respelled, "\\u%04x", code);
      size = 4;
    } else if (const uint32_t high = HexAfter(text, "\\u", 4);
               U16_IS_LEAD(high) &&
               U16_IS_TRAIL(HexAfter(text.substr(6), "\\u", 4))) {
      absl::StrAppendFormat(
          &respelled, "\\U%08x",
          U16_GET_SUPPLEMENTARY(high, HexAfter(text.substr(6), "\\u", 4)));
      size = 12;
    } else {
      respelled += text.starts_with("\\/") ? "/" : text.substr(0, size);
    }
    text.remove_prefix(size);
  }
  return respelled;
}

}  // namespace

std::optional<std::vector<std::string>> ParseListText(std::string_view text) {
  if (!absl::ConsumePrefix(&text, "[") || !absl::ConsumeSuffix(&text, "]"))
    return std::nullopt;
  std::vector<std::string> items;
  while (true) {
    text.remove_prefix(
        std::min(text.find_first_not_of(kBetweenItems), text.size()));
    if (text.empty()) return items;
    const bool quoted = text[0] == '\'' || text[0] == '"';
    const std::string_view item = text.substr(
        0, quoted ? QuotedLength(text) : text.find_first_of(kBetweenItems));
    text.remove_prefix(item.size());
    if (quoted) {
      if (item.empty() ||
          !absl::CUnescape(WithEscapesOfC(item.substr(1, item.size() - 2)),
                           &items.emplace_back()))
        return std::nullopt;
    } else if (item == "None" || item == "null" || item == "nan") {
      items.emplace_back();
    } else {
      if (double number = 0; !absl::SimpleAtod(item, &number))
        return std::nullopt;
      // NumPy writes 7.0 as "7.".
      items.emplace_back(absl::StripSuffix(item, "."));
    }
  }
}

}  // namespace lockstep
