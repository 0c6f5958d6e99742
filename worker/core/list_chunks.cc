#include "worker/core/list_chunks.h"

#include <algorithm>
#include <utility>

#include "common/protocol/reducer.h"

namespace lockstep::worker {

void ListChunks::Cut(int count) {
  parts_.assign(trainer_.subtrees().size(), {});
  for (size_t subtree = 0; subtree < parts_.size(); ++subtree) {
    for (const RowList& list : trainer_.lists(subtree))
      parts_[subtree].push_back(DealRows(list, count));
  }
  totals_.assign(trainer_.lists(0).size(), {});
  missing_ = count;
}

void ListChunks::TakePart(size_t subtree, int chunk, v1::SumChunk& part) {
  for (std::vector<RowList>& chunks : parts_[subtree])
    PutList(std::exchange(chunks[chunk], {}), *part.add_lists());
}

absl::Status ListChunks::AddTotal(const v1::SumChunk& total) {
  const absl::Span<RowList> lists = trainer_.lists(0);
  if (!std::ranges::equal(total.lists(), lists, {}, &v1::ListedRows::width,
                          &RowList::width))
    return absl::AbortedError("got a sum with other lists");
  for (size_t i = 0; i < lists.size(); ++i) {
    if (!totals_[i].emplace_back(ListIn(total.lists(i))).IsSound())
      return absl::AbortedError("got a list whose rows are in disorder");
  }
  if (--missing_ > 0) return absl::OkStatus();
  for (size_t i = 0; i < lists.size(); ++i)
    lists[i] = JoinLists(std::move(totals_[i]));
  return absl::OkStatus();
}

}  // namespace lockstep::worker
