// How many rows go through a program at once. A worker whose activations do not
// fit takes its rows a chunk at a time, which changes no bit.
#pragma once

#include <cstdint>
#include <vector>

#include "common/base/lanes.h"
#include "common/graph/program.h"

namespace lockstep::graph {

// A chunk is all the rows, or a subtree of the lanes, or a part of one lane. So
// the chunks' sums can follow the lane tree, and a lane's chain is carried from
// one part to the next.
struct Chunks {
  int64_t rows = 1;  // The most in a chunk.
  // How many subtrees' lane sums may have to wait for their siblings'.
  int spare_sums = 0;

  // Chunks of up to `rows` of the at most `max_rows` rows in the lanes `held`.
  // They are as large as a lane, or as all the rows, if the program needs that.
  static Chunks Of(const Program& program, LaneRange held, int64_t max_rows,
                   int64_t rows);

  // The rows that a workspace has room for.
  int64_t capacity() const { return rows < 16 ? rows : (rows + 3) / 4 * 4; }
  // The size of the workspace that the program then needs.
  int64_t WorkspaceFloats(const Program& program) const {
    return program.fixed_floats + program.row_floats * capacity() +
           program.sum_floats * spare_sums;
  }
};

// The sizes that are worth trying, from all rows at once down to the fewest.
std::vector<Chunks> ChunkChoices(const Program& program, LaneRange held,
                                 int64_t max_rows);

}  // namespace lockstep::graph
