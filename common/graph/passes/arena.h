// Hands out ranges of a block of memory that is not yet allocated, to find how
// large the block must be.
#pragma once

#include <cstdint>
#include <map>

namespace lockstep::graph {

class Arena {
 public:
  // Every range starts at a multiple of `alignment`.
  explicit Arena(int64_t alignment) : alignment_(alignment) {}

  // Returns the offset of a range, in the smallest gap that has room.
  int64_t Allocate(int64_t size);
  void Free(int64_t offset, int64_t size);

  // The end of the last range that was ever handed out.
  int64_t size() const { return size_; }

 private:
  int64_t Aligned(int64_t size) const {
    return (size + alignment_ - 1) / alignment_ * alignment_;
  }

  const int64_t alignment_;
  int64_t size_ = 0;
  std::map<int64_t, int64_t> gaps_;  // From the start of each to its end.
};

}  // namespace lockstep::graph
