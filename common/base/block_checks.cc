#include "common/base/block_checks.h"

#include <algorithm>
#include <cstring>

#include "common/base/digest.h"

namespace lockstep {

std::vector<uint64_t> BlockChecks::ChecksumsOf(
    absl::Span<const std::string_view> tensors) {
  std::vector<uint64_t> checksums;
  for (const std::string_view tensor : tensors) {
    for (size_t at = 0; at < tensor.size(); at += kBlockBytes)
      checksums.push_back(Checksum(tensor.substr(at, kBlockBytes)));
  }
  return checksums;
}

std::unique_ptr<BlockChecks> BlockChecks::Create(
    absl::Span<const std::string_view> tensors, std::string_view checksums) {
  auto checks = std::make_unique<BlockChecks>();
  size_t blocks = 0;
  for (const std::string_view tensor : tensors) {
    if (tensor.empty()) continue;
    checks->tensors_.push_back({tensor, blocks});
    blocks += (tensor.size() + kBlockBytes - 1) / kBlockBytes;
  }
  if (checksums.size() != blocks * sizeof(uint64_t)) return nullptr;
  std::ranges::sort(checks->tensors_, {},
                    [](const Tensor& tensor) { return tensor.bytes.data(); });
  checks->checksums_ = checksums;
  checks->sound_ = std::vector<std::atomic<bool>>(blocks);
  return checks;
}

void BlockChecks::Check(std::string_view part) const {
  const auto after = std::ranges::upper_bound(
      tensors_, part.data(), {},
      [](const Tensor& tensor) { return tensor.bytes.data(); });
  if (after == tensors_.begin()) return;
  const auto& [bytes, first_block] = after[-1];
  const size_t start = part.data() - bytes.data();
  const size_t end = std::min(start + part.size(), bytes.size());
  for (size_t block = start / kBlockBytes;
       start < end && block * kBlockBytes < end; ++block) {
    std::atomic<bool>& sound = sound_[first_block + block];
    if (sound.load(std::memory_order_relaxed)) continue;
    uint64_t expected = 0;
    std::memcpy(&expected,
                &checksums_[(first_block + block) * sizeof(expected)],
                sizeof(expected));
    if (Checksum(bytes.substr(block * kBlockBytes, kBlockBytes)) == expected) {
      sound = true;
    } else {
      damaged_ = true;
    }
  }
}

}  // namespace lockstep
