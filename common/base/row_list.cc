#include "common/base/row_list.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "common/base/lane_tree.h"

namespace lockstep {
namespace {

void AppendRow(const RowList& from, size_t at, RowList& to) {
  to.ids.push_back(from.ids[at]);
  const float* const row = &from.rows[at * from.width];
  to.rows.insert(to.rows.end(), row, row + from.width);
}

RowList WithRoom(int64_t width, size_t ids) {
  RowList list = {width};
  list.ids.reserve(ids);
  list.rows.reserve(ids * width);
  return list;
}

}  // namespace

bool RowList::IsSound() const {
  return width > 0 && rows.size() % width == 0 &&
         rows.size() / width == ids.size() &&
         std::ranges::adjacent_find(ids, std::greater_equal()) == ids.end();
}

RowList AddLists(const RowList& a, const RowList& b) {
  const int64_t width = a.width;
  RowList sum = WithRoom(width, a.ids.size() + b.ids.size());
  size_t j = 0;
  for (size_t i = 0; i < a.ids.size(); ++i) {
    while (j < b.ids.size() && b.ids[j] < a.ids[i]) AppendRow(b, j++, sum);
    AppendRow(a, i, sum);
    if (j < b.ids.size() && b.ids[j] == a.ids[i])
      AddTo(&sum.rows[sum.rows.size() - width], &b.rows[j++ * width], width);
  }
  while (j < b.ids.size()) AppendRow(b, j++, sum);
  return sum;
}

std::vector<RowList> DealRows(const RowList& list, int count) {
  std::vector<size_t> sizes(count);
  for (const uint32_t id : list.ids) ++sizes[id % count];
  std::vector<RowList> dealt;
  dealt.reserve(count);
  for (const size_t size : sizes) dealt.push_back(WithRoom(list.width, size));
  for (size_t i = 0; i < list.ids.size(); ++i)
    AppendRow(list, i, dealt[list.ids[i] % count]);
  return dealt;
}

RowList JoinLists(std::vector<RowList> lists) {
  for (size_t distance = 1; distance < lists.size(); distance *= 2) {
    for (size_t i = 0; i + distance < lists.size(); i += 2 * distance)
      lists[i] = AddLists(lists[i], std::exchange(lists[i + distance], {}));
  }
  return std::move(lists[0]);
}

}  // namespace lockstep
