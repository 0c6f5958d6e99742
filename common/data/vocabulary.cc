#include "common/data/vocabulary.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "common/data/limits.h"
#include "common/data/words.h"
#include "common/text/messages.h"

namespace lockstep {
namespace {

// Anything longer is no word, and would only fill memory. It counts as "".
constexpr size_t kLongestWordBytes = 100;
constexpr int kUnknownId = 1;
constexpr WordRules kRules = {.split_unspaced = true};

}  // namespace

void WordCounts::Add(std::string_view text, int length) {
  ForEachWord(text, kRules, [&](std::string_view word) {
    ++counts_[word.size() <= kLongestWordBytes ? word : ""];
    return --length > 0;
  });
}

WordCounts::List WordCounts::Counts() const {
  List list;
  for (const auto& [word, count] : counts_) {
    v1::ValueCount& each = *list.Add();
    each.set_value(word);
    each.set_count(count);
  }
  return list;
}

absl::Status WordCounts::Merge(const List& counts) {
  for (const v1::ValueCount& each : counts)
    counts_[each.value()] += each.count();
  if (std::ssize(counts_) <= kMaxWords) return absl::OkStatus();
  return BadInput(
      "data.text: has over %s different words, the limit for a vocabulary; "
      "lower data.text.length, or use an encoder",
      Grouped(kMaxWords));
}

absl::Status WordCounts::Finish(const v1::TextOptions& options,
                                v1::TextEncoding& encoding) const {
  if (counts_.size() == counts_.count("")) {
    return BadInput(
        "data.text.columns: no training row has a word in them; name columns "
        "that hold text");
  }
  std::vector<std::pair<int64_t, std::string_view>> order;
  int64_t all = 0;
  for (const auto& [word, count] : counts_) {
    if (!word.empty()) order.emplace_back(-count, word);
    all += count;
  }
  std::ranges::sort(order);
  order.resize(
      std::min<size_t>(order.size(), options.vocabulary() - kReservedIds));
  int64_t kept = 0;
  for (const auto& [negated_count, word] : order) {
    encoding.add_vocabulary(word);
    kept -= negated_count;
  }
  encoding.set_length(options.length());
  encoding.set_coverage(static_cast<double>(kept) / all);
  return absl::OkStatus();
}

Vocabulary::Vocabulary(const v1::TextEncoding& encoding) {
  for (int i = 0; i < encoding.vocabulary_size(); ++i)
    ids_[encoding.vocabulary(i)] = kReservedIds + i;
}

void Vocabulary::Encode(std::string_view text, absl::Span<float> ids) const {
  ForEachWord(text, kRules, [&](std::string_view word) {
    const auto found = ids_.find(word);
    ids[0] = found == ids_.end() ? kUnknownId : found->second;
    ids.remove_prefix(1);
    return !ids.empty();
  });
  std::ranges::fill(ids, 0);
}

}  // namespace lockstep
