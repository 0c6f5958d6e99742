// The gradient of an embedding table, as a list of the rows that a batch has
// touched. Any other row counts as +0, and no sum is ever -0. So lists that are
// added in the lane tree have the bits of the dense sum.
#pragma once

#include <cstdint>
#include <vector>

namespace lockstep {

struct RowList {
  // Whether it is as the fields below say.
  bool IsSound() const;

  int64_t width = 1;
  std::vector<uint32_t> ids;  // In rising order, each once.
  std::vector<float> rows;    // [ids, width]
};

// Both must have the same width.
RowList AddLists(const RowList& a, const RowList& b);

// Deals the rows out to `count` lists, by the remainders of their ids.
std::vector<RowList> DealRows(const RowList& list, int count);
// The reverse, for one or more lists that share no id.
RowList JoinLists(std::vector<RowList> lists);

}  // namespace lockstep
