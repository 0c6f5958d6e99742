#include "common/data/tokenizers/word_spans.h"

#include <algorithm>

#include "common/data/tokenizers/word_breaks.h"
#include "unicode/utf8.h"

namespace lockstep {
namespace {

std::vector<WordSpan> FindWordSpans(std::string_view text,
                                    bool at_punctuation) {
  std::vector<WordSpan> words;
  bool in_word = false;
  bool in_letters = false;
  const auto* const bytes = reinterpret_cast<const uint8_t*>(text.data());
  for (size_t end = 0; end < text.size();) {
    const size_t begin = end;
    UChar32 c = 0;
    // NOLINTNEXTLINE(bugprone-inc-dec-in-conditions): within the macro.
    U8_NEXT_OR_FFFD(bytes, end, text.size(), c);
    const CharacterKind kind = KindOf(static_cast<char32_t>(c));
    const bool is_letter = kind == CharacterKind::kLetter;
    const bool stands_alone = kind == CharacterKind::kSingle ||
                              kind == CharacterKind::kEmoji ||
                              kind == CharacterKind::kFlagHalf;
    if (kind == CharacterKind::kSpace) {
      in_word = false;
    } else if (is_letter || stands_alone) {
      if (!in_word || (at_punctuation && !(is_letter && in_letters)))
        words.push_back({begin, end});
      in_word = true;
      in_letters = is_letter;
    }
    // A mark or an invisible character belongs to the word before it.
    if (in_word) words.back().end = end;
  }
  return words;
}

}  // namespace

std::vector<WordSpan> SplitAtSpaces(std::string_view text) {
  return FindWordSpans(text, /*at_punctuation=*/false);
}

std::vector<WordSpan> SplitAtPunctuation(std::string_view text) {
  return FindWordSpans(text, /*at_punctuation=*/true);
}

int64_t CountCharacters(std::string_view text) {
  return std::ranges::count_if(text, [](char c) { return !U8_IS_TRAIL(c); });
}

}  // namespace lockstep
