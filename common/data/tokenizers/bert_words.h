#pragma once

#include <string_view>

#include "absl/functional/function_ref.h"

namespace lockstep {

struct WordRules {
  enum Accents { kAsWritten, kComposed, kStripped };

  bool lowercase = true;
  Accents accents = kComposed;
  bool split_cjk = true;  // Whether each ideograph is a word.
  // And each letter, with its marks, of the other scripts that have no spaces.
  // It is for learned vocabularies whose words_version is 1.
  bool split_unspaced = false;
};

// Splits UTF-8 text as BERT does: at white space and round each punctuation
// mark, without control characters. Stops once `visit` returns false.
void ForEachWord(std::string_view text, const WordRules& rules,
                 absl::FunctionRef<bool(std::string_view)> visit);

}  // namespace lockstep
