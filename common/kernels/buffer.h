// Arrays that own their memory on a Device. The device must outlive them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "absl/types/span.h"
#include "common/kernels/device.h"

namespace lockstep {

// Owns a zeroed array in a device's memory. Check the device's Wait() before
// using it: the allocation may have failed.
template <typename T>
class Buffer {
 public:
  Buffer() = default;
  Buffer(Device& device, int64_t size,
         Device::Memory memory = Device::Memory::kDevice)
      : data_(static_cast<T*>(device.Allocate(memory, size * sizeof(T))),
              Release{&device, memory, size * sizeof(T)}) {}

  T* data() const { return data_.get(); }

 private:
  struct Release {
    Device* device;
    Device::Memory memory;
    size_t bytes;
    void operator()(T* data) const { device->Free(memory, data, bytes); }
  };

  std::unique_ptr<T, Release> data_;
};

// An array that both the host and kernels use. On a device that shares the
// host's memory the two sides are one, and the copies cost nothing.
template <typename T>
class Mirror {
 public:
  Mirror() = default;
  Mirror(Device& device, int64_t size)
      : device_(&device),
        staging_(device, size, Device::Memory::kStaging),
        host_(staging_.data(), size),
        remote_(Remote(device, size)) {}
  // The host's side is `host`, which must outlive it.
  Mirror(Device& device, absl::Span<T> host)
      : device_(&device), host_(host), remote_(Remote(device, host.size())) {}

  absl::Span<T> host() const { return host_; }
  T* on_device() const {
    return remote_.data() ? remote_.data() : host_.data();
  }
  int64_t size() const { return std::ssize(host_); }

  // Copy the first `count` elements, under the rules of Device::Upload and
  // Device::Download.
  void Upload(int64_t count) {
    if (remote_.data())
      device_->Upload(host_.data(), remote_.data(), count * sizeof(T));
  }
  void Download(int64_t count) {
    if (remote_.data())
      device_->Download(remote_.data(), host_.data(), count * sizeof(T));
  }

 private:
  static Buffer<T> Remote(Device& device, int64_t size) {
    return device.SharesHostMemory() ? Buffer<T>() : Buffer<T>(device, size);
  }

  Device* device_ = nullptr;
  Buffer<T> staging_;
  absl::Span<T> host_;
  Buffer<T> remote_;
};

}  // namespace lockstep
