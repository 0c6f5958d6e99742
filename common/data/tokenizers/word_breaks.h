// Cuts a text into the words of a learned vocabulary. Stored models
// depend on every detail, so a change needs a new TextEncoding.words_version.
// common/interop/huggingface/tokenizer_file.cc states the same rules for
// `tokenizers`.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"

namespace lockstep {

enum class CharacterKind : uint8_t {
  kSpace,
  kInvisible,  // Left out, as are skin tones.
  kLetter,     // A run of these is a word. Digits are among them.
  kMark,       // Stays with the character before it.
  kSingle,     // A word alone: punctuation, a symbol, an ideograph or the like.
  kEmoji,      // A word, together with those that kJoiner ties to it.
  kFlagHalf,   // A regional indicator. Two are a word.
  kJoiner,     // U+200D
  kKeycap,     // U+20E3, which is a word with the digit, # or * before it.
};

CharacterKind KindOf(char32_t c);

// The case folding of a character that has no canonical decomposition, in lower
// case. Turkish dotless i becomes i, since the two share their capital.
std::u32string FoldCase(char32_t c);

// Greek is written without accents when it is in capitals, so the marks of
// U+0300 to U+036F are dropped after these.
inline constexpr char32_t kFirstGreek = 0x3B1;
inline constexpr char32_t kLastGreek = 0x3C9;

// Gives the words case-folded and in Unicode's composed form. Stops once
// `visit` returns false.
void ForEachFoldedWord(std::string_view text,
                       absl::FunctionRef<bool(std::string_view)> visit);

}  // namespace lockstep
