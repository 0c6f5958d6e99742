#include "common/base/messages.h"

#include <algorithm>
#include <numeric>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace lockstep {
namespace {

constexpr size_t kLongestShown = 80;

// The optimal string alignment distance, ignoring case: inserting, deleting or
// replacing a letter costs 1, as does swapping two neighbours.
size_t EditDistance(std::string_view from, std::string_view to) {
  const std::string a = absl::AsciiStrToLower(from);
  const std::string b = absl::AsciiStrToLower(to);
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  std::vector<size_t> above = row;
  std::vector<size_t> two_above = row;
  for (size_t i = 1; i <= a.size(); ++i) {
    std::swap(two_above, above);
    std::swap(above, row);
    row[0] = i;
    for (size_t j = 1; j <= b.size(); ++j) {
      row[j] = std::min({above[j] + 1, row[j - 1] + 1,
                         above[j - 1] + (a[i - 1] != b[j - 1])});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
        row[j] = std::min(row[j], two_above[j - 2] + 1);
      }
    }
  }
  return row.back();
}

}  // namespace

std::string Printable(std::string_view text) {
  std::string printable;
  for (const char c : text) {
    if (absl::ascii_iscntrl(c)) {
      absl::StrAppendFormat(&printable, "\\x%02x", c);
    } else {
      printable += c;
    }
  }
  return printable;
}

std::string Quoted(std::string_view text) {
  size_t size = std::min(text.size(), kLongestShown);
  // Never cut inside a UTF-8 character.
  while (size > 0 && size < text.size() && (text[size] & 0xC0) == 0x80) --size;
  return absl::StrCat("\"", Printable(text.substr(0, size)),
                      size < text.size() ? "...\"" : "\"");
}

std::string QuotedList(absl::Span<const std::string> names) {
  constexpr size_t kFirst = 25;
  constexpr size_t kLast = 5;
  const auto join = [](absl::Span<const std::string> part) {
    return absl::StrJoin(part, ", ",
                         [](std::string* out, const std::string& name) {
                           *out += Quoted(name);
                         });
  };
  if (names.size() <= kFirst + kLast) return join(names);
  return absl::StrFormat("%s, (%s more), %s", join(names.first(kFirst)),
                         Grouped(names.size() - kFirst - kLast),
                         join(names.last(kLast)));
}

std::string Suggestion(std::string_view name,
                       absl::Span<const std::string> candidates) {
  const std::string* nearest = nullptr;
  // One that the name abbreviates, or nearly is, comes before any other.
  std::pair<bool, size_t> best = {true, kLongestShown};
  name = name.substr(0, kLongestShown);
  for (const std::string& candidate : candidates) {
    const size_t distance =
        EditDistance(name, candidate.substr(0, kLongestShown));
    const bool near = 2 * distance <= std::max(name.size(), candidate.size()) ||
                      (name.size() > 2 && candidate.size() < name.size() + 16 &&
                       candidate.find(name) != std::string::npos);
    const std::pair rank = {distance > 2 && !candidate.starts_with(name),
                            distance};
    if (near && rank < best) {
      nearest = &candidate;
      best = rank;
    }
  }
  return nearest ? absl::StrFormat("did you mean %s? ", Quoted(*nearest)) : "";
}

std::string Grouped(int64_t number) {
  std::string text = absl::StrCat(number);
  for (int at = std::ssize(text) - 3; at > (number < 0 ? 1 : 0); at -= 3)
    text.insert(at, ",");
  return text;
}

std::string Counted(int64_t number, std::string_view noun) {
  return absl::StrCat(Grouped(number), " ", noun, number == 1 ? "" : "s");
}

}  // namespace lockstep
