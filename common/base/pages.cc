#include "common/base/pages.h"

#include <sys/mman.h>

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <new>

namespace lockstep {
namespace {

constexpr std::align_val_t kCacheLine{64};
constexpr size_t kHugePage = size_t{2} << 20;

// From here on, memory is mapped. Below, a huge page would waste too much.
constexpr size_t kMappedBytes = kHugePage;

size_t InHugePages(size_t bytes) {
  return (bytes + kHugePage - 1) / kHugePage * kHugePage;
}

char* MapHugePages(size_t used) {
  const size_t bytes = InHugePages(used);
  void* const mapped = mmap(nullptr, bytes + kHugePage, PROT_READ | PROT_WRITE,
                            MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) throw std::bad_alloc();
  const size_t skipped = -reinterpret_cast<uintptr_t>(mapped) % kHugePage;
  char* const data = static_cast<char*>(mapped) + skipped;
  if (skipped > 0) munmap(mapped, skipped);
  munmap(data + bytes, kHugePage - skipped);
  // A matrix's column and a table's rows lie on a new small page each.
  // A last huge page might be nearly empty.
  madvise(data, used / kHugePage * kHugePage, MADV_HUGEPAGE);
  return data;
}

}  // namespace

Pages::Pages(size_t bytes) : data_(nullptr, Free{bytes}) {
  if (bytes >= kMappedBytes) {
    data_.reset(MapHugePages(bytes));
  } else if (bytes > 0) {
    data_.reset(static_cast<char*>(operator new(bytes, kCacheLine)));
    std::memset(data(), 0, bytes);
  }
}

void Pages::Free::operator()(char* data) const {
  if (bytes >= kMappedBytes) {
    munmap(data, InHugePages(bytes));
  } else {
    operator delete(data, kCacheLine);
  }
}

void Pages::Release(std::string_view part) const {
  constexpr size_t kPage = 4096;
  const size_t start = reinterpret_cast<uintptr_t>(part.data()) -
                       reinterpret_cast<uintptr_t>(data());
  if (size() < kMappedBytes || start >= size()) return;
  const size_t first = (start + kPage - 1) / kPage * kPage;
  const size_t end = std::min(start + part.size(), size()) / kPage * kPage;
  if (first < end) madvise(data() + first, end - first, MADV_DONTNEED);
}

FloatPages FloatPages::CopyOf(absl::Span<const float> values) {
  FloatPages copy(values.size());
  std::ranges::copy(values, copy.data());
  return copy;
}

void MoveFloats(absl::Span<const float> from, float* to, Releaser release) {
  // Blocks end where huge pages do, so that no page is shared between two.
  constexpr size_t kBlockBytes = 4 * kHugePage;
  while (!from.empty()) {
    const size_t room =
        kBlockBytes - reinterpret_cast<uintptr_t>(from.data()) % kBlockBytes;
    const absl::Span<const float> block = from.subspan(0, room / sizeof(float));
    to = std::ranges::copy(block, to).out;
    release(BytesOf(block));
    from.remove_prefix(block.size());
  }
}

bool AllFinite(absl::Span<const float> values) {
  // In blocks without a branch, which GCC vectorizes even at -O2.
  constexpr size_t kBlock = 256;
  const auto is_finite = [](float x) { return std::abs(x) <= FLT_MAX; };
  for (; values.size() >= kBlock; values.remove_prefix(kBlock)) {
    uint32_t finite = 0;
    for (size_t i = 0; i < kBlock; ++i) finite += is_finite(values.data()[i]);
    if (finite < kBlock) return false;
  }
  return std::ranges::all_of(values, is_finite);
}

}  // namespace lockstep
