// The cases of the kernels in portable/lookups.h. Some of their ids lie
// outside the table.
#include <algorithm>
#include <vector>

#include "absl/strings/str_cat.h"
#include "common/kernels/self_test/cases.h"

namespace lockstep::self_test {
namespace {

struct TableSize {
  int64_t entries, width, ids_per_row;
  LaneLayout layout;
};

// A lookup, its gradient over each subtree, and over one lane with a carry.
// With `packed` the ids are a column of wider rows, and strays have no entry.
Kernels TablePasses(Arrays& arrays, const TableSize& size, bool packed) {
  const auto& [entries, width, ids_per_row, layout] = size;
  const int64_t count = layout.rows() * ids_per_row;
  const int64_t stride = packed ? 3 : 1;
  const float* const ids = arrays.Ids(count * stride, entries);
  Kernels kernels = {GatherArgs{count, entries, width,
                                arrays.Noise(entries * width), ids,
                                arrays.Noise(count * width)}};
  GatherBackwardArgs args = {.ids_per_row = ids_per_row,
                             .entries = entries,
                             .width = width,
                             .ids = ids,
                             .id_stride = stride,
                             .otherwise = packed ? -1 : 0,
                             .dy = arrays.Noise(count * width)};
  for (const LaneRange subtree : Subtrees(layout.held)) {
    args.lanes = {layout, subtree};
    args.out = arrays.Noise(entries * width);
    kernels.emplace_back(args);
  }
  args.lanes = {layout, {layout.held.first, 1}, /*carry=*/true};
  args.out = arrays.Sums(entries * width);
  kernels.emplace_back(args);
  return kernels;
}

// The sums of some runs of uses, written into every other row of a table.
Kernels ListPasses(Arrays& arrays, const TableSize& size) {
  const auto& [entries, width, ids_per_row, layout] = size;
  const int64_t uses = layout.rows() * ids_per_row;
  const int64_t dy_rows = uses + 1;
  const auto rising = [&](int64_t count, int64_t steps, int64_t end) {
    return arrays.New(count, [=](Random, int64_t i) {
      return FloatOfId(i * end / std::max<int64_t>(steps, 1));
    });
  };
  SumUsesArgs sums = {entries, uses, dy_rows, width};
  sums.starts = rising(entries + 1, entries, uses);
  sums.places = arrays.Ids(uses, dy_rows);
  sums.lanes = rising(uses, uses, layout.lanes);
  sums.dy = arrays.Noise(dy_rows * width);
  sums.out = arrays.Noise(entries * width);
  const float* const ids = rising(entries, entries, 2 * entries);
  return {sums, ScatterArgs{entries, entries, width, sums.out, ids,
                            arrays.Noise(entries * width)}};
}

struct PackedSize {
  int64_t rows, n;
  std::vector<PackedSegment> segments;
};

// As few calls as take all the segments. All but the first carry.
Kernels PackedProduct(Arrays& arrays, const PackedSize& size, int turn) {
  std::vector<int64_t> one_hots;  // For each packed column, or 0 if plain.
  int64_t inputs = 0;
  for (const PackedSegment& segment : size.segments) {
    one_hots.resize(one_hots.size() + segment.plain);
    if (segment.one_hot > 0) one_hots.push_back(segment.one_hot);
    inputs += segment.plain + segment.one_hot;
  }
  const int64_t width = std::ssize(one_hots);
  const float* x = arrays.New(size.rows * width, [&](Random random, int64_t i) {
    const int64_t one_hot = one_hots[i % width];
    if (one_hot == 0) return random.Signed(i);
    return static_cast<float>(random.Below(i, one_hot + 3)) - 2;
  });
  const float* kernel = arrays.Noise(inputs * size.n);
  float* const out = arrays.Noise(size.rows * size.n);

  Kernels kernels;
  for (size_t next = 0; next < size.segments.size();) {
    PackedMatMulArgs args = {.rows = size.rows,
                             .packed_width = width,
                             .n = size.n,
                             .x = x,
                             .kernel = kernel,
                             .carry = next > 0,
                             .out = out};
    while (next < size.segments.size() &&
           args.segment_count < PackedMatMulArgs::kMaxSegments) {
      const PackedSegment& segment = size.segments[next++];
      args.segments[args.segment_count++] = segment;
      x += segment.packed_width();
      kernel += (segment.plain + segment.one_hot) * size.n;
    }
    if (next == size.segments.size()) {
      args.bias = turn % 2 == 0 ? arrays.Noise(size.n) : nullptr;
      args.activation = ActivationFor(turn);
    }
    kernels.emplace_back(args);
  }
  return kernels;
}

}  // namespace

void AddLookupCases(Cases& cases) {
  const TableSize tables[] = {{5, 3, 2, {4, {0, 4}, 0, 0}},
                              {5, 0, 2, {2, {0, 2}, 1, 7}},
                              {1, 1, 1, {1, {0, 1}, 0, 9}},
                              {7, 19, 1, {8, {1, 6}, 3, 37}},
                              {23, 64, 3, {16, {4, 12}, 7, 61}},
                              {3, 5, 1, {1024, {0, 1024}, 1000, 700}},
                              {701, 33, 2, {4, {0, 4}, 2, 11}},
                              {2, 257, 9, {2, {0, 2}, 1, 11}}};
  for (const TableSize& size : tables) {
    cases.push_back(
        {absl::StrCat("a list of ", size.entries, " x ", size.width),
         [=](Arrays& arrays) { return ListPasses(arrays, size); }});
    for (const bool packed : {false, true}) {
      cases.push_back(
          {absl::StrCat("a table of ", size.entries, " x ", size.width,
                        packed ? ", packed" : ""),
           [=](Arrays& arrays) { return TablePasses(arrays, size, packed); }});
    }
  }

  cases.push_back({"an empty list", [](Arrays& arrays) {
                     return ListPasses(arrays, {0, 3, 1, {}});
                   }});

  const PackedSize products[] = {
      {0, 4, {{1, 3}}},
      {3, 0, {{1, 3}}},
      {1, 1, {{0, 1}}},
      {9, 16, {{5, 0}}},
      {301, 21, {{3, 200}, {0, 150}, {1, 7}, {2, 0}}},
      {7, 35, {PackedMatMulArgs::kMaxSegments, PackedSegment{0, 4}}},
      {11, 19, {2 * PackedMatMulArgs::kMaxSegments + 1, PackedSegment{1, 3}}}};
  int turn = 0;
  for (const PackedSize& size : products) {
    for (int repeat = 0; repeat < 3; ++repeat, ++turn) {
      cases.push_back(
          {absl::StrCat(size.rows, " rows of ", size.segments.size(),
                        " segments, activation ", turn % 5),
           [=](Arrays& arrays) { return PackedProduct(arrays, size, turn); }});
    }
  }
}

}  // namespace lockstep::self_test
