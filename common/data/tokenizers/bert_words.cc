#include "common/data/tokenizers/bert_words.h"

#include <algorithm>
#include <string>
#include <utility>

#include "absl/strings/ascii.h"
#include "glog/logging.h"
#include "unicode/normalizer2.h"
#include "unicode/uchar.h"
#include "unicode/unistr.h"
#include "unicode/utf8.h"

namespace lockstep {
namespace {

// The `tokenizers` package knows the categories of Unicode 8. Holding to those
// also keeps a newer ICU from splitting a text in another way.
uint32_t CategoryMask(UChar32 c) {
  // These have been moved to another category since.
  if (c == 0x166D || c == 0x111C9) return U_GC_PO_MASK;
  if (c == 0x1734 || c == 0x1171E) return U_GC_MN_MASK;
  if (c == 0x1885 || c == 0x1886) return U_GC_LO_MASK;
  if (c == 0xA9BD) return U_GC_MC_MASK;
  UVersionInfo age;
  u_charAge(c, age);
  return age[0] > 8 ? U_GC_CN_MASK : U_GET_GC_MASK(c);
}

bool IsDropped(UChar32 c) {
  if (c < 0x80) {
    return c < 0 ||
           (absl::ascii_iscntrl(c) && c != '\t' && c != '\n' && c != '\r');
  }
  return c == 0xFFFD ||
         (CategoryMask(c) & (U_GC_CC_MASK | U_GC_CF_MASK | U_GC_CO_MASK)) != 0;
}

bool IsPunctuation(UChar32 c) {
  return c < 0x80 ? absl::ascii_ispunct(c)
                  : (CategoryMask(c) & U_GC_P_MASK) != 0;
}

bool IsIdeograph(UChar32 c) {
  constexpr std::pair<UChar32, UChar32> kBlocks[] = {
      {0x3400, 0x4DBF},   {0x4E00, 0x9FFF},   {0xF900, 0xFAFF},
      {0x20000, 0x2A6DF}, {0x2A700, 0x2B81F}, {0x2B920, 0x2CEAF},
      {0x2F800, 0x2FA1F}};
  return std::ranges::any_of(kBlocks, [c](const auto& block) {
    return c >= block.first && c <= block.second;
  });
}

// Thai, Lao, Burmese, Khmer and kana.
bool InScriptWithoutSpaces(UChar32 c) {
  return (c >= 0x0E00 && c <= 0x0EFF) || (c >= 0x1000 && c <= 0x109F) ||
         (c >= 0x1780 && c <= 0x17FF) || (c >= 0x3040 && c <= 0x30FF) ||
         (c >= 0xFF66 && c <= 0xFF9F);
}

// Calls visit(character, its bytes) until that returns false. Returns whether
// it reached the end. Bytes that are not UTF-8 give a negative character.
template <typename Visit>
bool ForEachCharacter(std::string_view text, Visit visit) {
  for (size_t at = 0; at < text.size();) {
    const size_t begin = at;
    UChar32 c = 0;
    // NOLINTNEXTLINE(bugprone-inc-dec-in-conditions): within the macro.
    U8_NEXT(text, at, text.size(), c);
    if (!visit(c, text.substr(begin, at - begin))) return false;
  }
  return true;
}

// Applies the rules for case and accents to a text without white space.
void Normalize(const WordRules& rules, std::string& text) {
  if (std::ranges::all_of(text, absl::ascii_isascii)) {
    if (rules.lowercase) absl::AsciiStrToLower(&text);
    return;
  }
  icu::UnicodeString wide = icu::UnicodeString::fromUTF8(text);
  UErrorCode error = U_ZERO_ERROR;
  const bool strips = rules.accents == WordRules::kStripped;
  if (rules.accents != WordRules::kAsWritten) {
    wide = (strips ? icu::Normalizer2::getNFDInstance(error)
                   : icu::Normalizer2::getNFCInstance(error))
               ->normalize(wide, error);
  }
  CHECK(U_SUCCESS(error)) << u_errorName(error);
  icu::UnicodeString plain;
  for (int at = 0; at < wide.length(); at = wide.moveIndex32(at, 1)) {
    const UChar32 c = wide.char32At(at);
    if (strips && (CategoryMask(c) & U_GC_MN_MASK) != 0) continue;
    // Characters are lowered one at a time, as in `tokenizers`, so that a final
    // sigma is like any other.
    plain.append(rules.lowercase ? u_tolower(c) : c);
    // The only letter whose lower case is two characters.
    if (rules.lowercase && c == U'\u0130') plain.append(u'\u0307');
  }
  text.clear();
  plain.toUTF8String(text);
}

bool SplitAtPunctuation(std::string_view text,
                        absl::FunctionRef<bool(std::string_view)> visit) {
  auto word = text.begin();
  const auto finish = [&](auto end) {
    return word == end || visit({word, end});
  };
  return ForEachCharacter(text,
                          [&](UChar32 c, std::string_view bytes) {
                            if (!IsPunctuation(c)) return true;
                            const bool more =
                                finish(bytes.begin()) && visit(bytes);
                            word = bytes.end();
                            return more;
                          }) &&
         finish(text.end());
}

}  // namespace

void ForEachWord(std::string_view text, const WordRules& rules,
                 absl::FunctionRef<bool(std::string_view)> visit) {
  std::string pending;
  bool after_unspaced = false;
  const auto flush = [&] {
    Normalize(rules, pending);
    const bool more = SplitAtPunctuation(pending, visit);
    pending.clear();
    return more;
  };
  const bool whole =
      ForEachCharacter(text, [&](UChar32 c, std::string_view bytes) {
        if (IsDropped(c)) return true;
        if (u_isUWhiteSpace(c)) return flush();
        if (rules.split_unspaced && (c >= 0x80 || after_unspaced) &&
            (CategoryMask(c) & U_GC_M_MASK) == 0) {
          if ((after_unspaced || InScriptWithoutSpaces(c)) && !flush())
            return false;
          after_unspaced = InScriptWithoutSpaces(c);
        }
        const bool alone = rules.split_cjk && IsIdeograph(c);
        if (alone && !flush()) return false;
        pending += bytes;
        return !alone || flush();
      });
  if (whole) flush();
}

}  // namespace lockstep
