// Finds where each row's packed tokens lie, for the executor. The kernels'
// sizes follow from that, so the host must wait for the rows' lengths.
#pragma once

#include <cstdint>

#include "common/kernels/buffer.h"

namespace lockstep::graph {

// A failure stays with the device, which must outlive it.
class TokenTable {
 public:
  // For up to `max_rows` rows of up to `length` tokens.
  TokenTable(Device& device, int64_t max_rows, int64_t length);

  // Both arrays are the device's, and `row_keys` may be null.
  void Count(int64_t rows, const float* lengths, const uint64_t* row_keys);

  // These two are on the device, and last until the next Count().
  const TokenRows& tokens() const { return tokens_; }
  // A random key for each token, from its row's key and its position.
  const uint64_t* keys() const { return keys_.on_device(); }

 private:
  Device& device_;
  Buffer<float> lengths_;
  Buffer<uint64_t> row_keys_;
  Mirror<float> starts_;
  Mirror<uint64_t> keys_;
  TokenRows tokens_;
};

}  // namespace lockstep::graph
