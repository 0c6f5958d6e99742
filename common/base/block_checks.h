// Checks large tensors a block at a time, as they are read. A prediction needs
// only a few rows of an embedding table, and a digest would have to read it
// all.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include "absl/types/span.h"

namespace lockstep {

// Thread-safe.
class BlockChecks {
 public:
  static constexpr size_t kBlockBytes = 64 << 10;

  // A checksum for each block of each tensor, in order. A tensor's last block
  // may be short.
  static std::vector<uint64_t> ChecksumsOf(
      absl::Span<const std::string_view> tensors);

  // `checksums` has the bytes of those. Returns null if it has another length.
  // The tensors and the checksums must outlive the result.
  static std::unique_ptr<BlockChecks> Create(
      absl::Span<const std::string_view> tensors, std::string_view checksums);

  // Checks the blocks that `part` touches, each only once. It must lie within
  // one tensor, or else outside all of them.
  void Check(std::string_view part) const;
  // Whether any block has failed so far.
  bool damaged() const { return damaged_; }

 private:
  struct Tensor {
    std::string_view bytes;
    size_t first_block = 0;
  };

  std::vector<Tensor> tensors_;  // By address.
  std::string_view checksums_;
  mutable std::vector<std::atomic<bool>> sound_;  // For each block.
  mutable std::atomic<bool> damaged_ = false;
};

}  // namespace lockstep
