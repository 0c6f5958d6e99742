// What Arrow's CSV parser does not tell or do about quotes. It passes over
// misplaced ones, and its escapes would also eat the backslashes of unquoted
// values, which Spark writes as they are.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "proto/job.pb.h"

namespace lockstep {

// Follows the quotes of a CSV text that comes in blocks, from its top or from
// the start of a row.
class QuoteLexer {
 public:
  // `csv` must have its delimiter set.
  explicit QuoteLexer(const v1::CsvOptions& csv);

  // Returns the places in `text` of the characters that a backslash escapes.
  std::vector<size_t> Add(std::string_view text);

  // Goes on from here as if data.csv.backslash_escapes were set.
  QuoteLexer WithEscapes() const;

  // Quotes that stand where no writer of this dialect puts one.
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
  int64_t offset_ = 0;  // Of the block.
  int64_t opened_ = 0;
  int64_t misplaced_ = 0;
  std::optional<int64_t> stray_;
};

// Whether quotes in a text are written \" and not "". They are if fewer are
// misplaced that way, which "C:\dir\" and ordinary backslashes never bring
// about.
class EscapeEvidence {
 public:
  explicit EscapeEvidence(const v1::CsvOptions& csv) : plain_(csv) {}

  void Add(std::string_view text);
  // `whole` says that the text has ended, so that an open quote is misplaced.
  bool HasEscapes(bool whole) const;

 private:
  QuoteLexer plain_;
  std::optional<QuoteLexer> escaped_;  // From the first backslash on.
};

// Rewrites \" as "" and \\ as \ inside quoted values.
class Unescaper {
 public:
  explicit Unescaper(const v1::CsvOptions& csv) : lexer_(csv) {}

  std::string Rewrite(std::string_view text);

 private:
  QuoteLexer lexer_;
};

// Leaves one space between values and none at the ends of a line, however many
// spaces and tabs there were.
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
