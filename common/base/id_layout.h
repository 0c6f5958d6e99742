// Which of an input's values are ids. The data code makes them and an embedding
// reads them, so this stands here, below both.
#pragma once

#include <cstdint>
#include <vector>

namespace lockstep {

// The rows of a table that belong to one column under `ids`. The first is for
// unknown ids.
struct IdRows {
  int64_t first = 0;
  int64_t count = 0;
  bool hashed = false;
  int64_t unknown_uses = 0;  // The training rows that take that first one.
};

struct IdLayout {
  // The ids of a text's words, at the start of the input. Features may follow.
  int64_t tokens = 0;
  // Or else the columns under `ids`, which are all that the input has.
  int64_t columns = 0;
  // If above 0, each column has this many ids, with -1 for none.
  int64_t bag = 0;
  // With either kind, every id is below this.
  int64_t vocabulary = 0;
  std::vector<IdRows> rows;  // For each of the columns.
};

}  // namespace lockstep
