#include "common/data/tokenizers/vocabulary.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/strings/strip.h"
#include "common/base/messages.h"
#include "common/data/paths/limits.h"
#include "common/data/tokenizers/bert_words.h"
#include "common/data/tokenizers/word_breaks.h"

namespace lockstep {
namespace {

// Anything longer is not a real word, and would only fill memory. All such are
// counted under "".
constexpr size_t kLongestWordBytes = 100;

}  // namespace

void WordCounts::Add(std::string_view text, int length) {
  ++rows_;
  ForEachFoldedWord(text, [&](std::string_view word) {
    Count& count = counts_[word.size() <= kLongestWordBytes ? word : ""];
    ++(std::exchange(count.last_row, rows_) == rows_ ? count.repeats
                                                     : count.rows);
    return --length > 0;
  });
}

WordCounts::List WordCounts::Counts() const {
  List list;
  const auto add = [&](const std::string& value, int64_t count) {
    v1::ValueCount& each = *list.Add();
    each.set_value(value);
    each.set_count(count);
  };
  for (const auto& [word, count] : counts_) {
    add(word, count.rows);
    if (count.repeats > 0) add(' ' + word, count.repeats);
  }
  return list;
}

absl::Status WordCounts::Merge(std::string_view key, const List& counts) {
  for (const v1::ValueCount& each : counts) {
    std::string_view word = each.value();
    const bool repeats = absl::ConsumePrefix(&word, " ");
    Count& count = counts_[word];
    (repeats ? count.repeats : count.rows) += each.count();
  }
  if (std::ssize(counts_) <= kMaxWords) return absl::OkStatus();
  return BadInput(
      "%s.text: has over %s different words, the limit for a vocabulary; "
      "lower %s.text.length, or use an encoder",
      key, Grouped(kMaxWords), key);
}

absl::Status WordCounts::Finish(std::string_view key,
                                const v1::TextOptions& options,
                                v1::TextEncoding& encoding) const {
  if (counts_.size() == counts_.count("")) {
    return BadInput(
        "%s.text.columns: no training row has a word in them; name columns "
        "that hold text",
        key);
  }
  std::vector<std::pair<int64_t, std::string_view>> order;
  int64_t all = 0;
  for (const auto& [word, count] : counts_) {
    const int64_t occurrences = count.rows + count.repeats;
    if (!word.empty() && count.rows >= options.min_rows())
      order.emplace_back(-occurrences, word);
    all += occurrences;
  }
  if (order.empty()) {
    return BadInput(
        "%s.text.min_rows: no word is in %s training rows or more; lower "
        "that, which puts rarer words into the model file, or use an encoder",
        key, Grouped(options.min_rows()));
  }
  std::ranges::sort(order);
  order.resize(
      std::min<size_t>(order.size(), options.vocabulary() - kReservedIds));
  int64_t kept = 0;
  for (const auto& [negated_count, word] : order) {
    encoding.add_vocabulary(word);
    kept -= negated_count;
  }
  encoding.set_words_version(kWordsVersion);
  encoding.set_length(options.length());
  encoding.set_coverage(static_cast<double>(kept) / all);
  return absl::OkStatus();
}

Vocabulary::Vocabulary(const v1::TextEncoding& encoding)
    : version_(encoding.words_version()) {
  for (int i = 0; i < encoding.vocabulary_size(); ++i)
    ids_[encoding.vocabulary(i)] = kReservedIds + i;
}

template <typename Visit>
void Vocabulary::ForEachId(std::string_view text, Visit visit) const {
  const auto add = [&](std::string_view word) {
    const auto found = ids_.find(word);
    return visit(found == ids_.end() ? kUnknownId : found->second);
  };
  if (version_ == 1) {
    ForEachWord(text, {.split_unspaced = true}, add);
  } else {
    ForEachFoldedWord(text, add);
  }
}

void Vocabulary::Encode(std::string_view text, absl::Span<float> ids) const {
  ForEachId(text, [&](int id) {
    ids[0] = static_cast<float>(id);
    ids.remove_prefix(1);
    return !ids.empty();
  });
  std::ranges::fill(ids, 0);
}

void Vocabulary::Append(std::string_view text, std::vector<int>& ids) const {
  ForEachId(text, [&](int id) {
    ids.push_back(id);
    return true;
  });
}

}  // namespace lockstep
