#include "common/files/truncation_guard.h"

#include <sys/mman.h>

#include <atomic>
#include <csignal>
#include <cstdint>
#include <mutex>

namespace lockstep {
namespace {

// The handler may walk the list at any time, so an entry is used again and
// never freed. One with no `end` is free.
struct GuardedRange {
  std::atomic<uintptr_t> begin = 0;
  std::atomic<uintptr_t> end = 0;
  GuardedRange* next = nullptr;
};

std::atomic<GuardedRange*> guarded_ranges = nullptr;
struct sigaction earlier_action;

bool ReplaceWithZeros(uintptr_t address) {
  constexpr uintptr_t kPage = 4096;
  for (const GuardedRange* range = guarded_ranges; range; range = range->next) {
    const uintptr_t end = range->end;
    if (address >= end || address < range->begin) continue;
    const uintptr_t page = address / kPage * kPage;
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    return mmap(reinterpret_cast<void*>(page), end - page, PROT_READ,
                MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != MAP_FAILED;
  }
  return false;
}

void OnBusError(int signal, siginfo_t* info, void* context) {
  if (info->si_code == BUS_ADRERR &&
      ReplaceWithZeros(reinterpret_cast<uintptr_t>(info->si_addr)))
    return;
  if (earlier_action.sa_flags & SA_SIGINFO)
    return earlier_action.sa_sigaction(signal, info, context);
  sigaction(signal, &earlier_action, nullptr);
  raise(signal);
}

}  // namespace

std::shared_ptr<const void> GuardAgainstTruncation(std::string_view mapping) {
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  GuardedRange* range = guarded_ranges;
  if (range == nullptr) {
    struct sigaction action = {};
    action.sa_sigaction = OnBusError;
    action.sa_flags = SA_SIGINFO | SA_ONSTACK;
    sigaction(SIGBUS, &action, &earlier_action);
  }
  while (range && range->end != 0) range = range->next;
  if (range == nullptr)
    guarded_ranges = range = new GuardedRange{.next = guarded_ranges};
  range->begin = reinterpret_cast<uintptr_t>(mapping.data());
  range->end = range->begin + mapping.size();
  return {range, [](GuardedRange* done) { done->end = 0; }};
}

}  // namespace lockstep
