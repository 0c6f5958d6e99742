#include "common/graph/chunks.h"

#include <algorithm>

namespace lockstep::graph {
namespace {

// A batch's lanes differ by at most one row.
int64_t RowsInALane(LaneRange held, int64_t max_rows) {
  return (max_rows + held.count - 1) / held.count;
}

int LargestSubtree(LaneRange held) {
  return std::ranges::max(Subtrees(held), {}, &LaneRange::count).count;
}

}  // namespace

Chunks Chunks::Of(const Program& program, LaneRange held, int64_t max_rows,
                  int64_t rows) {
  const int64_t lane_rows = RowsInALane(held, max_rows);
  if (program.needs_whole_lanes) rows = std::max(rows, lane_rows);
  if (!program.exchanges.empty()) rows = max_rows;
  Chunks chunks = {std::max<int64_t>(std::min(rows, max_rows), 1)};
  for (int lanes = LargestSubtree(held);
       lanes > 1 && std::min(lanes * lane_rows, max_rows) > chunks.rows;
       lanes /= 2) {
    ++chunks.spare_sums;
  }
  return chunks;
}

std::vector<Chunks> ChunkChoices(const Program& program, LaneRange held,
                                 int64_t max_rows) {
  std::vector<Chunks> choices = {Chunks::Of(program, held, max_rows, max_rows)};
  for (int64_t rows = LargestSubtree(held) * RowsInALane(held, max_rows);;
       rows = (rows + 1) / 2) {
    const Chunks chunks = Chunks::Of(program, held, max_rows, rows);
    if (chunks.rows < choices.back().rows) choices.push_back(chunks);
    if (rows <= 1) return choices;
  }
}

}  // namespace lockstep::graph
