#include "common/data/csv/csv_quotes.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "common/data/csv/csv_rows.h"

namespace lockstep {
namespace {

bool IsLineBreak(char c) { return c == '\n' || c == '\r'; }

}  // namespace

QuoteLexer::QuoteLexer(const v1::CsvOptions& csv)
    : delimiter_(DelimiterOf(csv)),
      quoting_(csv.quoting()),
      escapes_(csv.backslash_escapes()),
      title_lines_(csv.skip_rows()) {}

QuoteLexer QuoteLexer::WithEscapes() const {
  QuoteLexer other = *this;
  other.escapes_ = true;
  return other;
}

std::vector<size_t> QuoteLexer::Add(std::string_view text) {
  std::vector<size_t> escaped;
  for (size_t at = SkipTitle(text); quoting_ && at < text.size();) {
    switch (state_) {
      case kOutside:
        at = ReadOutside(text, at);
        break;
      case kInside:
        at = ReadInside(text, at);
        break;
      case kAfterBackslash:
        if (text[at] == '"' || text[at] == '\\') escaped.push_back(at++);
        state_ = kInside;
        break;
      case kAfterQuote:
      case kAfterSpace:
        at = ReadAfterQuote(text, at);
        break;
    }
  }
  offset_ += std::ssize(text);
  return escaped;
}

size_t QuoteLexer::SkipTitle(std::string_view text) {
  if (offset_ > 0 && title_lines_ == 0) return 0;
  std::string_view below = text;
  title_lines_ -= SkipLines(title_lines_, below);
  return title_lines_ > 0 ? text.size() : text.size() - below.size();
}

size_t QuoteLexer::ReadOutside(std::string_view text, size_t at) {
  const size_t quote = std::min(text.find('"', at), text.size());
  if (quote > at) starts_value_ = EndsValue(text[quote - 1]);
  if (quote == text.size()) return quote;
  if (starts_value_) {
    state_ = kInside;
    opened_ = offset_ + quote;
    has_line_break_ = false;
  } else {
    ++misplaced_;
  }
  starts_value_ = false;
  return quote + 1;
}

size_t QuoteLexer::ReadInside(std::string_view text, size_t at) {
  for (; at < text.size() && state_ == kInside; ++at) {
    if (text[at] == '"') state_ = kAfterQuote;
    if (text[at] == '\\' && escapes_) state_ = kAfterBackslash;
    has_line_break_ |= IsLineBreak(text[at]);
  }
  return at;
}

size_t QuoteLexer::ReadAfterQuote(std::string_view text, size_t at) {
  const char c = text[at];
  if (c == '"' && state_ == kAfterQuote) {
    state_ = kInside;
    return at + 1;
  }
  if (!EndsValue(c) && (c == ' ' || c == '\t')) {
    state_ = kAfterSpace;
    return at + 1;
  }
  if (!EndsValue(c)) {
    ++misplaced_;
    if (has_line_break_ && !stray_) stray_ = opened_;
  }
  state_ = kOutside;
  return at;
}

bool QuoteLexer::EndsValue(char c) const {
  return c == delimiter_ || IsLineBreak(c);
}

void EscapeEvidence::Add(std::string_view text) {
  if (!escaped_ && absl::StrContains(text, '\\'))
    escaped_ = plain_.WithEscapes();
  if (escaped_) escaped_->Add(text);
  plain_.Add(text);
}

bool EscapeEvidence::HasEscapes(bool whole) const {
  const auto faults = [whole](const QuoteLexer& lexer) {
    return lexer.misplaced() + (whole && lexer.in_quotes() ? 1 : 0);
  };
  return escaped_ && faults(*escaped_) < faults(plain_);
}

std::string Unescaper::Rewrite(std::string_view text) {
  // A backslash at the end of a block waits for what follows it.
  std::string plain = lexer_.in_escape() ? "\\" : "";
  size_t copied = 0;
  for (const size_t at : lexer_.Add(text)) {
    plain += text.substr(copied, at - copied);
    if (text[at] == '"') plain.replace(plain.size() - 1, 1, "\"\"");
    copied = at + 1;
  }
  plain += text.substr(copied);
  if (lexer_.in_escape()) plain.pop_back();
  return plain;
}

std::string SpaceSqueezer::Rewrite(std::string_view text) {
  std::string squeezed;
  for (const char c : text) {
    if (state_ == kInQuotes) {
      if (c == '"') state_ = kAfterQuote;
    } else if (c == ' ' || c == '\t') {
      if (state_ != kLineStart) state_ = kBetween;
      continue;
    } else if (IsLineBreak(c)) {
      state_ = kLineStart;
    } else {
      if (state_ == kBetween) squeezed += ' ';
      state_ =
          c == '"' && quoting_ && state_ != kInValue ? kInQuotes : kInValue;
    }
    squeezed += c;
  }
  return squeezed;
}

}  // namespace lockstep
