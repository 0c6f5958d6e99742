// The base of a device that adds something to the kernel launches of another.
#pragma once

#include "common/kernels/device.h"

namespace lockstep {

// Passes on all but Launch() and RunOnCores(). It records nothing, so that it
// sees every launch.
class DeviceWrapper : public Device {
 public:
  // `inner` must outlive it.
  explicit DeviceWrapper(Device& inner) : inner_(inner) {}

  std::string Description() const final { return inner_.Description(); }
  bool SharesHostMemory() const final { return inner_.SharesHostMemory(); }
  std::optional<int64_t> FreeBytes() final { return inner_.FreeBytes(); }
  void* Allocate(Memory memory, size_t bytes) final {
    return inner_.Allocate(memory, bytes);
  }
  void Free(Memory memory, void* data, size_t bytes) final {
    inner_.Free(memory, data, bytes);
  }
  void Upload(const void* from, void* to, size_t bytes) final {
    inner_.Upload(from, to, bytes);
  }
  void Download(const void* from, void* to, size_t bytes) final {
    inner_.Download(from, to, bytes);
  }
  absl::Status Wait() final { return inner_.Wait(); }
  void Replay(std::unique_ptr<Recording>& /*recording*/,
              absl::FunctionRef<void()> calls) final {
    calls();
  }
  int cores() const final { return inner_.cores(); }
  void RunOnCores(int64_t tasks, CoreTask run) override = 0;

 protected:
  Device& inner() const { return inner_; }

 private:
  Device& inner_;
};

}  // namespace lockstep
