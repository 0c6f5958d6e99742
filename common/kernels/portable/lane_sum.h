// The one order in which kernels add over the rows of a batch.
#pragma once

#include <cstdint>

#include "common/base/lanes.h"
#include "common/base/portable.h"
#include "common/kernels/portable/token_rows.h"

namespace lockstep {

// The lanes that a sum covers: one subtree of those that the batch holds.
struct SummedLanes {
  LaneLayout layout;
  LaneRange subtree;
  // Whether the rows go on from an earlier call's, whose result the output
  // still holds. The subtree is then one lane.
  // Like every result of a sum, that one is not -0.
  bool carry = false;
  // If it has `starts`, the terms are those of the rows' packed tokens, and not
  // of the rows themselves.
  TokenRows tokens;

  // The first row of `lane`, or its first token.
  LOCKSTEP_PORTABLE int64_t Start(int lane) const {
    const int64_t row = layout.Start(lane);
    return tokens.starts == nullptr ? row : tokens.Start(row);
  }

  // Each lane gives one chain: it starts from +0, or from the carried `result`,
  // and takes in its terms in order, by `chain = add(term, chain)`. The lanes
  // are added as a balanced binary tree, and +0 is added to that. So the sign
  // of a zero never shows, and a chain that is cut and carried keeps its bits.
  template <typename Add>
  LOCKSTEP_PORTABLE void Sum(int64_t terms_per_row, float& result,
                             const Add& add) const {
    // Finished subtrees wait like the digits of a binary counter.
    float waiting[kMaxLaneLevels + 1] = {};
    int depth = 0;
    for (int i = 0; i < subtree.count; ++i) {
      float sum = carry ? result : 0;
      const int64_t end = Start(subtree.first + i + 1) * terms_per_row;
      for (int64_t t = Start(subtree.first + i) * terms_per_row; t < end; ++t) {
        sum = add(t, sum);
      }
      for (int digits = i; digits % 2 == 1; digits /= 2)
        sum = waiting[--depth] + sum;
      waiting[depth++] = sum;
    }
    result = waiting[0] + 0.0F;
  }
};

}  // namespace lockstep
