// Which of an input's values are ids. The data code makes them and an embedding
// reads them, so this stands here, below both.
#pragma once

#include <cstdint>

namespace lockstep {

struct IdLayout {
  // The ids of a text's words, at the start of the input. Features may follow.
  int64_t tokens = 0;
  // Or else the columns under `ids`, which are all that the input has.
  int64_t columns = 0;
  // If above 0, each column has this many ids, with -1 for none.
  int64_t bag = 0;
  // With either kind, every id is below this.
  int64_t vocabulary = 0;
};

}  // namespace lockstep
