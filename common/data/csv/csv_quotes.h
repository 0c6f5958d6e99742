// Does for quotes what Arrow's CSV parser cannot. That parser accepts misplaced
// quotes in silence. And its option for escapes also removes the backslashes of
// unquoted values, which Spark writes as they are.
//
// Each class here takes a text block by block, and keeps its state in between.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "proto/job.pb.h"

namespace lockstep {

// Tracks whether a CSV text is inside quotes. The text must start at the top of
// its file or at the start of a row.
class QuoteLexer {
 public:
  // `csv` must have its delimiter set.
  explicit QuoteLexer(const v1::CsvOptions& csv);

  // Takes the next block, and returns the indices in it of the characters that
  // a backslash escapes.
  std::vector<size_t> Add(std::string_view text);

  // A copy that goes on as if data.csv.backslash_escapes were set.
  QuoteLexer WithEscapes() const;

  // Counts the quotes that stand where no writer of this dialect puts one.
  int64_t misplaced() const { return misplaced_; }
  bool in_quotes() const { return state_ == kInside || in_escape(); }
  bool in_escape() const { return state_ == kAfterBackslash; }
  // The offset of the first quote that opens on one line and closes in the
  // middle of a value on another.
  std::optional<int64_t> stray() const { return stray_; }

 private:
  enum State { kOutside, kInside, kAfterBackslash, kAfterQuote, kAfterSpace };

  // Each takes some of `text` from `at` on, and returns where it stopped.
  size_t SkipTitle(std::string_view text);
  size_t ReadOutside(std::string_view text, size_t at);
  size_t ReadInside(std::string_view text, size_t at);
  size_t ReadAfterQuote(std::string_view text, size_t at);
  bool EndsValue(char c) const;

  char delimiter_;
  bool quoting_;
  bool escapes_;
  int title_lines_;
  State state_ = kOutside;
  bool starts_value_ = true;
  bool has_line_break_ = false;
  int64_t offset_ = 0;  // Where the current block starts in the text.
  int64_t opened_ = 0;  // The offset of the last opening quote.
  int64_t misplaced_ = 0;
  std::optional<int64_t> stray_;
};

// Detects whether a text writes a quote within a value as \" and not as "". It
// lexes the text both ways, and takes escapes as proven if they leave fewer
// quotes misplaced. Ordinary backslashes, as in "C:\dir\", never have that
// effect.
class EscapeEvidence {
 public:
  explicit EscapeEvidence(const v1::CsvOptions& csv) : plain_(csv) {}

  void Add(std::string_view text);
  // `whole` says that the text has ended, so that an open quote is misplaced.
  bool HasEscapes(bool whole) const;

 private:
  QuoteLexer plain_;
  // It starts at the first backslash, because the two agree until then.
  std::optional<QuoteLexer> escaped_;
};

// Rewrites \" as "" and \\ as \ inside quoted values.
class Unescaper {
 public:
  explicit Unescaper(const v1::CsvOptions& csv) : lexer_(csv) {}

  std::string Rewrite(std::string_view text);

 private:
  QuoteLexer lexer_;
};

// Rewrites each run of spaces and tabs between values as one space, and removes
// those at the ends of a line. The parser can then take a space as its
// delimiter.
class SpaceSqueezer {
 public:
  explicit SpaceSqueezer(const v1::CsvOptions& csv) : quoting_(csv.quoting()) {}

  std::string Rewrite(std::string_view text);

 private:
  enum State { kLineStart, kBetween, kInValue, kInQuotes, kAfterQuote };

  bool quoting_;
  State state_ = kLineStart;
};

}  // namespace lockstep
