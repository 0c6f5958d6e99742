// The interface between the ops of common/graph and the hardware. cpu/ and
// cuda/ implement it, and devices.h opens one by name.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "common/kernels/kernel.h"

namespace lockstep {

// Kernel calls that a device has kept so that it can repeat them cheaply.
class Recording {
 public:
  virtual ~Recording() = default;
};

// Memory and the kernels that work on it. Every device runs every kernel, and
// gives the bits of its portable definition.
//
// Calls take effect in order, but may return before they have. A failure is
// kept and reported by the next Wait(). Sizes may be zero. One thread at a time
// may use a device, and its memory must be freed before it is destroyed.
class Device {
 public:
  enum class Memory {
    kDevice,   // For kernels.
    kStaging,  // For the host, and as the host's end of a copy.
  };

  virtual ~Device() = default;

  virtual std::string Description() const = 0;

  // Whether kernels can work on staging memory, so that nothing needs copying.
  virtual bool SharesHostMemory() const = 0;

  // How much more a device with memory of its own can allocate.
  virtual std::optional<int64_t> FreeBytes() { return std::nullopt; }

  // Returns zeroed memory. When there is none left it returns null, and Wait()
  // fails from then on: check that before calling a kernel.
  virtual void* Allocate(Memory memory, size_t bytes) = 0;
  virtual void Free(Memory memory, void* data, size_t bytes) = 0;

  // May run alongside earlier kernels, which therefore must not use `to`.
  // Later kernels see the result. Leave `from` alone until Wait().
  virtual void Upload(const void* from, void* to, size_t bytes) = 0;

  // Follows earlier kernels. `to` is ready after Wait().
  virtual void Download(const void* from, void* to, size_t bytes) = 0;

  virtual absl::Status Wait() = 0;

  // Has the effect of `calls`, which may only launch kernels. The device may
  // keep them in `recording` and skip `calls` from then on, so pass one
  // recording only with calls whose arguments never change.
  virtual void Replay(std::unique_ptr<Recording>& recording,
                      absl::FunctionRef<void()> calls) = 0;

  virtual void Launch(const Kernel& kernel) = 0;

  // How many cores RunOnCores() has. It is 0 for a device that, like a GPU, is
  // fastest with few and large kernels.
  virtual int cores() const { return 0; }
  // Calls `run` for each task, on whichever core is free, and waits for all.
  // `core` is a device for that core alone, on which `run` may launch kernels.
  using CoreTask =
      absl::FunctionRef<void(int64_t task, int index, Device& core)>;
  virtual void RunOnCores(int64_t /*tasks*/, CoreTask /*run*/) {}
};

}  // namespace lockstep
