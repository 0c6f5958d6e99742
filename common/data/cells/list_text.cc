#include "common/data/cells/list_text.h"

#include <algorithm>

#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"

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
      if (item.empty() || !absl::CUnescape(item.substr(1, item.size() - 2),
                                           &items.emplace_back()))
        return std::nullopt;
    } else if (item != "None" && item != "null" && item != "nan") {
      if (double number = 0; !absl::SimpleAtod(item, &number))
        return std::nullopt;
      // NumPy writes 7.0 as "7.".
      items.emplace_back(absl::StripSuffix(item, "."));
    }
  }
}

}  // namespace lockstep
