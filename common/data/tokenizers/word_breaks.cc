#include "common/data/tokenizers/word_breaks.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "glog/logging.h"
#include "unicode/normalizer2.h"
#include "unicode/uchar.h"
#include "unicode/uniset.h"
#include "unicode/unistr.h"
#include "unicode/uscript.h"
#include "unicode/utf8.h"

namespace lockstep {
namespace {

using enum CharacterKind;
using Visitor = absl::FunctionRef<bool(std::string_view)>;

// Later characters count as unassigned, so that a newer ICU cuts texts alike.
constexpr int kUnicodeVersion = 17;

bool IsKnown(char32_t c) {
  UVersionInfo age;
  u_charAge(c, age);
  return age[0] <= kUnicodeVersion;
}

// Converts to NFC or NFD. It leaves characters that are newer than Unicode 9 as
// they are, as the `tokenizers` package does.
icu::UnicodeString Normalized(const icu::UnicodeString& text, bool composed) {
  static const icu::UnicodeSet& known = *[] {
    UErrorCode error = U_ZERO_ERROR;
    auto* const set = new icu::UnicodeSet(u"[:age=9.0:]", error);
    CHECK(U_SUCCESS(error)) << u_errorName(error);
    return set->freeze();
  }();
  UErrorCode error = U_ZERO_ERROR;
  const icu::Normalizer2& form = composed
                                     ? *icu::Normalizer2::getNFCInstance(error)
                                     : *icu::Normalizer2::getNFDInstance(error);
  icu::UnicodeString result;
  icu::FilteredNormalizer2(form, known).normalize(text, result, error);
  CHECK(U_SUCCESS(error)) << u_errorName(error);
  return result;
}

std::u32string Characters(const icu::UnicodeString& text) {
  std::u32string all;
  for (int at = 0; at < text.length(); at = text.moveIndex32(at, 1))
    all += static_cast<char32_t>(text.char32At(at));
  return all;
}

icu::UnicodeString Wide(std::u32string_view text) {
  icu::UnicodeString wide;
  for (const char32_t c : text) wide.append(static_cast<UChar32>(c));
  return wide;
}

// Folds the case of a text that has no spaces or invisible characters. It drops
// a zero-width joiner unless that ties two emoji together.
std::u32string Folded(std::u32string_view text) {
  std::u32string joined;
  for (size_t at = 0; at < text.size(); ++at) {
    if (text[at] != 0x200D ||
        (at > 0 && at + 1 < text.size() && KindOf(text[at - 1]) == kEmoji &&
         KindOf(text[at + 1]) == kEmoji))
      joined += text[at];
  }
  std::u32string folded;
  for (const char32_t each : Characters(Normalized(Wide(joined), false))) {
    for (const char32_t c : FoldCase(each)) {
      const char32_t last = folded.empty() ? 0 : folded.back();
      const bool greek_accent =
          last >= kFirstGreek && last <= kLastGreek && c >= 0x300 && c <= 0x36F;
      // U+0307 after an i is the dot of Turkish's dotted capital I.
      if (!greek_accent && !(last == 'i' && c == 0x307)) folded += c;
    }
  }
  return Characters(Normalized(Wide(folded), true));
}

// The length of the word at the start of `text`, or 0 if none starts there.
size_t WordLength(std::u32string_view text) {
  const auto kind = [&](size_t at) {
    return at < text.size() ? KindOf(text[at]) : kSpace;
  };
  const auto is_key = [&](size_t at) {
    return at + 1 < text.size() && text[at + 1] == 0x20E3 &&
           std::u32string_view(U"0123456789#*").find(text[at]) !=
               std::u32string_view::npos;
  };
  if (is_key(0)) return 2;
  size_t end = 1;
  switch (kind(0)) {
    case kFlagHalf:
      return kind(1) == kFlagHalf ? 2 : 1;
    case kEmoji:
      while (kind(end) == kJoiner && kind(end + 1) == kEmoji) end += 2;
      return end;
    case kSingle:
      while (kind(end) == kMark) ++end;
      return end;
    case kLetter:
      while ((kind(end) == kLetter || kind(end) == kMark) && !is_key(end))
        ++end;
      return end;
    case kSpace:
    case kInvisible:
    case kMark:
    case kJoiner:
    case kKeycap:
      break;
  }
  return 0;
}

// Both take text without spaces or invisible characters, and return whether
// `visit` wants more.
bool Split(std::u32string_view text, Visitor visit) {
  const std::u32string folded = Folded(text);
  std::string word;
  for (text = folded; !text.empty();) {
    const size_t length = WordLength(text);
    word.clear();
    if (length > 0 && !visit(Wide(text.substr(0, length)).toUTF8String(word)))
      return false;
    text.remove_prefix(std::max<size_t>(length, 1));
  }
  return true;
}

bool SplitAscii(std::u32string_view text, Visitor visit) {
  std::string word;
  for (size_t at = 0; at < text.size(); ++at) {
    word += absl::ascii_tolower(text[at]);
    if (at + 1 < text.size() && absl::ascii_isalnum(text[at]) &&
        absl::ascii_isalnum(text[at + 1]))
      continue;
    if (!visit(word)) return false;
    word.clear();
  }
  return true;
}

bool IsUnspaced(char32_t c) {
  return u_hasBinaryProperty(c, UCHAR_IDEOGRAPHIC) ||
         u_getIntPropertyValue(c, UCHAR_LINE_BREAK) == U_LB_COMPLEX_CONTEXT ||
         uscript_hasScript(c, USCRIPT_HIRAGANA) ||
         uscript_hasScript(c, USCRIPT_KATAKANA);
}

}  // namespace

CharacterKind KindOf(char32_t c) {
  if (c < 0x80) {
    if (absl::ascii_isalnum(c)) return kLetter;
    if (absl::ascii_ispunct(c)) return kSingle;
    // The four before the space separate files, groups, records and units.
    return absl::ascii_isspace(c) || (c >= 0x1C && c < 0x20) ? kSpace
                                                             : kInvisible;
  }
  if (c == 0x200D) return kJoiner;
  if (c == 0x20E3) return kKeycap;
  const uint32_t category = IsKnown(c) ? U_GET_GC_MASK(c) : U_GC_CN_MASK;
  // The zero-width space, and what is used as a blank: Braille's, the Hangul
  // fillers and the stand-in for a picture. Private ones are mostly bullets.
  if (u_isUWhiteSpace(c) || c == 0x200B || c == 0x2800 || c == 0x3164 ||
      c == 0xFFA0 || c == 0xFFFC || category == U_GC_CO_MASK)
    return kSpace;
  if ((category & (U_GC_CC_MASK | U_GC_CF_MASK)) != 0 || c == 0xFFFD ||
      u_hasBinaryProperty(c, UCHAR_DEFAULT_IGNORABLE_CODE_POINT) ||
      u_hasBinaryProperty(c, UCHAR_EMOJI_MODIFIER))
    return kInvisible;
  if (u_hasBinaryProperty(c, UCHAR_REGIONAL_INDICATOR)) return kFlagHalf;
  // This property also covers the code points that are reserved for new emoji.
  if (u_hasBinaryProperty(c, UCHAR_EXTENDED_PICTOGRAPHIC)) return kEmoji;
  if (category == U_GC_CN_MASK) return kLetter;
  if ((category & U_GC_M_MASK) != 0) return kMark;
  return (category & (U_GC_P_MASK | U_GC_S_MASK)) != 0 || IsUnspaced(c)
             ? kSingle
             : kLetter;
}

std::u32string FoldCase(char32_t c) {
  if (c == U'\u0131') return U"i";
  if (!u_hasBinaryProperty(c, UCHAR_CHANGES_WHEN_CASEMAPPED) || !IsKnown(c))
    return {c};
  std::u32string folded =
      Characters(icu::UnicodeString(static_cast<UChar32>(c)).foldCase());
  // Cherokee folds to capitals.
  for (char32_t& each : folded) each = u_tolower(each);
  return folded;
}

void ForEachFoldedWord(std::string_view text, Visitor visit) {
  std::u32string pending;
  const auto flush = [&] {
    const bool ascii =
        std::ranges::all_of(pending, [](char32_t c) { return c < 0x80; });
    const bool more = (ascii ? SplitAscii : Split)(pending, visit);
    pending.clear();
    return more;
  };
  for (size_t at = 0; at < text.size();) {
    UChar32 c = 0;
    // NOLINTNEXTLINE(bugprone-inc-dec-in-conditions): within the macro.
    U8_NEXT_OR_FFFD(text, at, text.size(), c);
    const CharacterKind kind = KindOf(c);
    if (kind == kSpace && !flush()) return;
    if (kind != kSpace && kind != kInvisible)
      pending += static_cast<char32_t>(c);
  }
  flush();
}

}  // namespace lockstep
