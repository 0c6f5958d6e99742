// BERT's pre-tokenizer, which cuts a text into words for wordpiece.h. Learned
// vocabularies whose words_version is 1 use it too. Later ones use
// word_breaks.h.
#pragma once

#include <string_view>

#include "absl/functional/function_ref.h"

namespace lockstep {

struct WordRules {
  enum Accents { kAsWritten, kComposed, kStripped };

  bool lowercase = true;
  Accents accents = kComposed;
  bool split_cjk = true;  // Whether each ideograph is a word.
  // Whether each letter of the other scripts without spaces, such as Thai, is a
  // word too, along with its marks. Only learned vocabularies set it.
  bool split_unspaced = false;
};

// Splits UTF-8 text at white space and round each punctuation mark, and drops
// control characters. It stops once `visit` returns false.
void ForEachWord(std::string_view text, const WordRules& rules,
                 absl::FunctionRef<bool(std::string_view)> visit);

}  // namespace lockstep
