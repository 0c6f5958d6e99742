// The kernels that pick rows of a table by their ids, which are floats as
// common/base/id_floats.h describes. kernel.h explains what a kernel's struct
// must have.
#pragma once

#include <cstdint>

#include "common/base/id_floats.h"
#include "common/base/packed_row.h"
#include "common/kernels/portable/matmul.h"

namespace lockstep {

struct GatherArgs {
  int64_t count = 0;
  int64_t entries = 1;
  int64_t width = 1;
  const float* table = nullptr;  // [entries, width]
  const float* ids = nullptr;    // [count]
  float* out = nullptr;          // [count, width]

  LOCKSTEP_PORTABLE const float* RowOf(int64_t place) const {
    return table + EntryOf(ids[place], entries) * width;
  }

  int64_t tasks() const { return count; }
  int64_t values_per_task() const { return width; }
  LOCKSTEP_PORTABLE void Run(int64_t task) const {
    const float* const from = RowOf(task);
    for (int64_t j = 0; j < width; ++j) out[task * width + j] = from[j];
  }
};

// Writes rows into a table. The ids must differ, and one that is outside the
// table is skipped.
struct ScatterArgs {
  int64_t count = 0;
  int64_t entries = 1;
  int64_t width = 1;
  const float* rows = nullptr;  // [count, width]
  const float* ids = nullptr;   // [count]
  float* table = nullptr;       // [entries, width]

  int64_t tasks() const { return count; }
  int64_t values_per_task() const { return width; }
  LOCKSTEP_PORTABLE void Run(int64_t task) const {
    const int64_t entry = EntryOf(ids[task], entries, -1);
    for (int64_t j = 0; entry >= 0 && j < width; ++j)
      table[entry * width + j] = rows[task * width + j];
  }
};

// Some rows of a table's gradient, with the bits that GatherBackward gives
// them. Row i sums its *uses* [starts[i], starts[i + 1]), which are in the
// order of the batch. All three arrays hold their numbers as ids.
struct SumUsesArgs {
  static constexpr int kColumns = 16;

  int64_t count = 0;
  int64_t uses = 0;
  int64_t dy_rows = 1;
  int64_t width = 1;
  const float* starts = nullptr;  // [count + 1]
  const float* places = nullptr;  // [uses], each a row of dy.
  const float* lanes = nullptr;   // [uses]
  const float* dy = nullptr;      // [dy_rows, width]
  float* out = nullptr;           // [count, width]

  int64_t tasks() const { return count; }
  int64_t values_per_task() const { return width * (uses / (count + 1) + 2); }
  LOCKSTEP_PORTABLE void Run(int64_t task) const {
    int64_t first = 0;
    for (; first + kColumns <= width; first += kColumns)
      SumColumns(task, first, kColumns);
    if (first < width) SumColumns(task, first, static_cast<int>(width - first));
  }

  // A lane without a use would add +0, and is left out of the tree.
  LOCKSTEP_PORTABLE void SumColumns(int64_t row, int64_t first, int n) const {
    // Finished subtrees, each with the level at which it meets the next.
    float waiting[kMaxLaneLevels][kColumns];
    int levels[kMaxLaneLevels];
    int depth = 0;
    float sum[kColumns] = {};
    const int64_t begin = EntryOf(starts[row], uses + 1);
    const int64_t end = EntryOf(starts[row + 1], uses + 1);
    for (int64_t use = begin; use < end; ++use) {
      const float* const term =
          dy + EntryOf(places[use], dy_rows) * width + first;
      for (int j = 0; j < n; ++j) sum[j] += term[j];
      int level = kMaxLaneLevels + 1;
      if (use + 1 < end) {
        int64_t apart =
            EntryOf(lanes[use], kMaxLanes) ^ EntryOf(lanes[use + 1], kMaxLanes);
        for (level = 0; apart > 0; apart /= 2) ++level;
      }
      for (; depth > 0 && levels[depth - 1] <= level; --depth) {
        for (int j = 0; j < n; ++j) sum[j] = waiting[depth - 1][j] + sum[j];
      }
      if (level == 0 || level > kMaxLaneLevels) continue;
      for (int j = 0; j < n; ++j) {
        waiting[depth][j] = sum[j];
        sum[j] = 0;
      }
      levels[depth++] = level;
    }
    for (int j = 0; j < n; ++j) out[row * width + first + j] = sum[j];
  }
};

// The gradient of a table, as a sum over `lanes`. It has the bits of a
// WeightGradient whose `a` is the one-hot encoding of the ids.
struct GatherBackwardArgs {
  int64_t ids_per_row = 1;
  int64_t entries = 1;
  int64_t width = 1;
  const float* ids = nullptr;
  int64_t id_stride = 1;
  // The entry of an id that is outside the table, or -1 for none.
  int64_t otherwise = 0;
  const float* dy = nullptr;  // [ids, width]
  SummedLanes lanes;
  float* out = nullptr;  // [entries, width]

  LOCKSTEP_PORTABLE int64_t Entry(int64_t place) const {
    return EntryOf(ids[place * id_stride], entries, otherwise);
  }

  int64_t tasks() const { return entries * width; }
  LOCKSTEP_PORTABLE void Run(int64_t task) const {
    const int64_t entry = task / width;
    const int64_t j = task % width;
    lanes.Sum(ids_per_row, out[task], [&](int64_t place, float sum) {
      return Entry(place) == entry ? sum + dy[place * width + j] : sum;
    });
  }
};

// The bits of a MatMul whose `a` is some packed rows, written out. A call takes
// only so many of a row's segments, and the next goes on with its chains.
struct PackedMatMulArgs {
  static constexpr int kMaxSegments = 64;

  int64_t rows = 0;
  int64_t packed_width = 0;
  int64_t n = 0;
  int segment_count = 0;
  PackedSegment segments[kMaxSegments];
  // Both start at the first of these segments.
  const float* x = nullptr;       // [rows, packed_width]
  const float* kernel = nullptr;  // [unpacked width, n]
  bool carry = false;             // Whether the chains start from `out`.
  const float* bias = nullptr;
  Activation activation;
  float* out = nullptr;  // [rows, n]

  int64_t tasks() const { return rows * n; }
  LOCKSTEP_PORTABLE void Run(int64_t task) const {
    const float* value = x + task / n * packed_width;
    const float* weight = kernel + task % n;
    float sum = carry ? out[task] : 0;
    for (int s = 0; s < segment_count; ++s) {
      for (int64_t i = 0; i < segments[s].plain; ++i, weight += n)
        sum = fmaf(*value++, *weight, sum);
      if (segments[s].one_hot == 0) continue;
      const int64_t entry = EntryOf(*value++, segments[s].one_hot, -1);
      if (entry >= 0) sum += weight[entry * n];
      weight += segments[s].one_hot * n;
    }
    out[task] = scalar::Activate(activation, AddBias(sum, bias, task % n));
  }
};

}  // namespace lockstep
