// Finds where the words of a text are, for a model that tags each of them.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace lockstep {

// Bytes of a text, from `begin` to before `end`.
struct WordSpan {
  size_t begin = 0;
  size_t end = 0;
};

// For a text whose author put white space between its words.
std::vector<WordSpan> SplitAtSpaces(std::string_view text);

// For running text. Each punctuation mark, symbol and ideograph is a word too,
// as it is for BERT.
std::vector<WordSpan> SplitAtPunctuation(std::string_view text);

// The Unicode code points of UTF-8 text, which is what Python's len() counts.
int64_t CountCharacters(std::string_view text);

}  // namespace lockstep
