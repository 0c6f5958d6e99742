#include "common/graph/passes/arena.h"

#include <algorithm>
#include <iterator>

namespace lockstep::graph {

int64_t Arena::Allocate(int64_t size) {
  size = Aligned(size);
  const auto room = [](auto gap) { return gap->second - gap->first; };
  auto best = gaps_.end();
  for (auto gap = gaps_.begin(); gap != gaps_.end(); ++gap) {
    if (room(gap) >= size && (best == gaps_.end() || room(gap) < room(best)))
      best = gap;
  }
  // A gap at the very end can grow.
  if (best == gaps_.end() && !gaps_.empty() && gaps_.rbegin()->second == size_)
    --best;
  int64_t start = size_;
  if (best != gaps_.end()) {
    start = best->first;
    if (room(best) > size) gaps_[start + size] = best->second;
    gaps_.erase(best);
  }
  size_ = std::max(size_, start + size);
  return start;
}

void Arena::Free(int64_t offset, int64_t size) {
  int64_t end = offset + Aligned(size);
  if (const auto next = gaps_.extract(end)) end = next.mapped();
  const auto after = gaps_.lower_bound(offset);
  if (after != gaps_.begin() && std::prev(after)->second == offset)
    offset = std::prev(after)->first;
  gaps_[offset] = end;
}

}  // namespace lockstep::graph
