#include "common/data/cells/categories.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "common/data/cells/boolean_parser.h"
#include "common/data/cells/canonical_text.h"
#include "unicode/normalizer2.h"
#include "unicode/uchar.h"
#include "unicode/unistr.h"

namespace lockstep {
namespace {

// Turns 007 into 7, which is how a column of numbers holds that code.
std::string_view WithoutLeadingZeros(std::string_view key) {
  if (key.empty() || !std::ranges::all_of(key, absl::ascii_isdigit)) return key;
  return key.substr(std::min(key.find_first_not_of('0'), key.size() - 1));
}

}  // namespace

std::string_view CategoryKey(std::string_view text) {
  if (const std::optional<bool> truth = ParseBoolean(text))
    return *truth ? "true" : "false";
  return WithoutZeroFraction(text);
}

std::string SpellingKey(std::string_view text) {
  std::string key;
  int64_t letters = 0;
  if (std::ranges::all_of(text, absl::ascii_isascii)) {
    key = absl::AsciiStrToLower(text);
    letters = std::ranges::count_if(text, absl::ascii_isalpha);
  } else {
    auto characters = icu::UnicodeString::fromUTF8(text);
    for (int i = 0; i < characters.length(); i = characters.moveIndex32(i, 1))
      letters += u_isalpha(characters.char32At(i));
    // Case folding alone would keep Turkish's dotted and dotless i apart from
    // i.
    characters.findAndReplace(u"İ", u"i").findAndReplace(u"ı", u"i");
    UErrorCode error = U_ZERO_ERROR;
    icu::Normalizer2::getNFKCCasefoldInstance(error)
        ->normalize(characters, error)
        .toUTF8String(key);
  }
  if (letters <= 2) return std::string(text);
  if (key.ends_with('.')) key.pop_back();
  absl::RemoveExtraAsciiWhitespace(&key);
  return key;
}

std::string_view CategoryName(std::string_view text, bool typed) {
  return typed && WithoutZeroFraction(text) != text ? text : CategoryKey(text);
}

CategoryIndex::CategoryIndex(const v1::Categories& categories, int version)
    : merge_spellings_(categories.merge_spellings()) {
  const auto& values = categories.values();
  // All the values go in first, so that none is hidden by another's alias.
  for (int i = 0; i < values.size(); ++i) indices_.try_emplace(values[i], i);
  for (int i = 0; i < values.size(); ++i) {
    const auto alias = [&](std::string_view name) {
      indices_.try_emplace(name, i);
    };
    const std::string_view key = CategoryKey(values[i]);
    alias(key);
    if (merge_spellings_) alias(SpellingKey(key));
    if (version < 2) continue;
    if (const std::optional<bool> truth = ParseBoolean(key))
      alias(*truth ? "1" : "0");
    if (key == "1" || key == "0") alias(key == "1" ? "true" : "false");
    // If rare values were left out, 10 may be one of them, and so a different
    // code from 010.
    if (categories.rare_values() == 0) alias(WithoutLeadingZeros(key));
  }
}

std::optional<int> CategoryIndex::FindExactly(std::string_view text) const {
  const auto found = indices_.find(text);
  return found == indices_.end() ? std::nullopt : std::optional(found->second);
}

std::optional<int> CategoryIndex::Find(std::string_view text) const {
  std::optional<int> index = FindExactly(text);
  if (!index) index = FindExactly(CategoryKey(text));
  if (!index && merge_spellings_) index = FindExactly(SpellingKey(text));
  return index;
}

}  // namespace lockstep
