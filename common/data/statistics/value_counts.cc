#include "common/data/statistics/value_counts.h"

#include <algorithm>
#include <tuple>

#include "absl/strings/str_cat.h"
#include "common/base/messages.h"
#include "common/data/cells/boolean_parser.h"
#include "common/data/cells/categories.h"
#include "common/data/cells/cell.h"
#include "common/data/paths/limits.h"

namespace lockstep {

void ValueCounts::Add(std::string_view text, int64_t rows) {
  int64_t& count = rows_[text];
  if (count == 0) bytes_ += text.size();
  count += rows;
}

void ValueCounts::Merge(const List& counts) {
  for (const v1::ValueCount& each : counts) Add(each.value(), each.count());
}

std::string ValueCounts::JoinSpellings(
    bool spellings, absl::Span<const std::string> preferred) {
  const List counts = Sorted();
  const auto is_word = [](const v1::ValueCount& each) {
    return ParseBoolean(each.value()).has_value();
  };
  const bool flags =
      std::ranges::any_of(counts, is_word) &&
      std::ranges::all_of(counts, [&](const v1::ValueCount& each) {
        return is_word(each) || each.value() == "1" || each.value() == "0";
      });
  const auto key_of = [&](std::string_view text) -> std::string {
    const std::string_view key = CategoryKey(text);
    if (ParseBoolean(key).has_value()) return std::string(key);
    if (flags && key == "1") return "true";
    if (flags && key == "0") return "false";
    return spellings ? SpellingKey(text) : std::string(text);
  };
  absl::flat_hash_map<std::string, std::string_view> kept;
  for (const std::string& name : preferred)
    kept.try_emplace(key_of(name), name);

  constexpr int kShown = 6;
  std::string joined;
  int64_t others = 0;
  *this = {};
  for (const v1::ValueCount& each : counts) {
    const std::string_view name =
        kept.try_emplace(key_of(each.value()), each.value()).first->second;
    Add(name, each.count());
    if (!flags && name != each.value() && ++others <= kShown) {
      absl::StrAppend(&joined, others > 1 ? ", " : "", Quoted(each.value()),
                      " as ", Quoted(name));
    }
  }
  if (others > kShown)
    absl::StrAppend(&joined, ", and ", Grouped(others - kShown), " more");
  return joined;
}

std::string SpellingsNote(std::string_view column, std::string_view joined) {
  return absl::StrFormat(
      "column %s: merged spellings, and read %s; data.merge_spellings: false "
      "keeps them apart",
      Quoted(column), joined);
}

bool ValueCounts::overflows() const {
  return size() > kMaxCategories || bytes_ > kMaxCategoryBytes;
}

ValueCounts::List ValueCounts::Sorted() const {
  // Ties go by the SpellingKey, so that a value's index does not depend on
  // which of its spellings was kept.
  std::vector<std::tuple<int64_t, std::string, std::string_view>> order;
  order.reserve(rows_.size());
  for (const auto& [value, rows] : rows_)
    order.emplace_back(-rows, SpellingKey(value), value);
  std::ranges::sort(order);
  List list;
  for (const auto& [rows, key, value] : order) {
    v1::ValueCount& each = *list.Add();
    each.set_value(value);
    each.set_count(-rows);
  }
  return list;
}

}  // namespace lockstep
