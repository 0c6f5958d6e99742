// How a text's tokens lie in the network's input. The data code writes them and
// a pretrained model reads them, so this stands here, below both.
#pragma once

#include <algorithm>
#include <cstdint>

#include "absl/types/span.h"

namespace lockstep {

// The ids come first, with zeros after the last.
struct TokenRow {
  int64_t length = 0;  // The most tokens.

  // The places of their number, and of the number of those at the start that
  // are of the first token type.
  int64_t count() const { return length; }
  int64_t first_type() const { return length + 1; }
  int64_t width() const { return length + 2; }

  // There must be at most `length` ids.
  void Write(absl::Span<const int> ids, int64_t of_first_type,
             float* row) const {
    std::fill(std::ranges::copy(ids, row).out, row + length, 0.0F);
    row[count()] = static_cast<float>(ids.size());
    row[first_type()] = static_cast<float>(of_first_type);
  }
};

}  // namespace lockstep
