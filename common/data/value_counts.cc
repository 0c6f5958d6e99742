#include "common/data/value_counts.h"

#include <algorithm>
#include <tuple>

#include "common/data/cell.h"
#include "common/data/limits.h"

namespace lockstep {

void ValueCounts::Add(std::string_view text, int64_t rows) {
  text = WithoutZeroFraction(text);
  const std::string_view key = CategoryKey(text);
  Entry& entry = entries_[key];
  if (entry.rows == 0) bytes_ += key.size();
  entry.rows += rows;
  if (text < (entry.spelling.empty() ? key : entry.spelling))
    entry.spelling = text;
}

void ValueCounts::Merge(const List& counts) {
  for (const v1::ValueCount& each : counts) Add(each.value(), each.count());
}

bool ValueCounts::overflows() const {
  return size() > kMaxCategories || bytes_ > kMaxCategoryBytes;
}

ValueCounts::List ValueCounts::Sorted() const {
  std::vector<std::tuple<int64_t, std::string_view, std::string_view>> order;
  order.reserve(entries_.size());
  for (const auto& [key, entry] : entries_)
    order.emplace_back(-entry.rows, key, entry.spelling);
  std::ranges::sort(order);
  List list;
  for (const auto& [rows, key, spelling] : order) {
    v1::ValueCount& each = *list.Add();
    each.set_value(spelling.empty() ? key : spelling);
    each.set_count(-rows);
  }
  return list;
}

}  // namespace lockstep
