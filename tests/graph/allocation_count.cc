#include "tests/graph/allocation_count.h"

#include <atomic>
#include <cstdlib>
#include <new>

namespace {

std::atomic<int64_t> allocation_count = 0;

}  // namespace

int64_t lockstep::graph::test::AllocationCount() { return allocation_count; }

// If these were inlined, GCC would warn that malloc does not match delete.
[[gnu::noinline]] void* operator new(size_t bytes) {
  ++allocation_count;
  void* const data = std::malloc(bytes == 0 ? 1 : bytes);
  if (data == nullptr) throw std::bad_alloc();
  return data;
}

[[gnu::noinline]] void operator delete(void* data) noexcept { std::free(data); }

[[gnu::noinline]] void operator delete(void* data, size_t /*bytes*/) noexcept {
  std::free(data);
}
