#include "tests/devices/simulated_gpu.h"

#include <sys/mman.h>

#include <cstring>
#include <functional>
#include <map>
#include <optional>
#include <vector>

#include "common/kernels/cpu/cpu_device.h"
#include "glog/logging.h"

namespace lockstep {
namespace {

class SimulatedGpu final : public Device {
 public:
  std::string Description() const override { return "simulated GPU"; }
  bool SharesHostMemory() const override { return false; }
  std::optional<int64_t> FreeBytes() override { return kBytes - allocated_; }

  void* Allocate(Memory memory, size_t bytes) override {
    if (memory == Memory::kStaging) return cpu_->Allocate(memory, bytes);
    if (bytes > kBytes - allocated_)
      status_ = absl::ResourceExhaustedError("out of memory; lower batch_size");
    if (bytes == 0 || !status_.ok()) return nullptr;
    void* const data =
        mmap(nullptr, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    PCHECK(data != MAP_FAILED);
    arrays_[data] = bytes;
    allocated_ += bytes;
    return data;
  }

  void Free(Memory memory, void* data, size_t bytes) override {
    Drain();
    if (memory == Memory::kStaging) return cpu_->Free(memory, data, bytes);
    CHECK_EQ(arrays_.erase(data), 1);
    munmap(data, bytes);
    allocated_ -= bytes;
  }

  void Upload(const void* from, void* to, size_t bytes) override {
    CHECK(recorded_ == nullptr) << "a recording may only launch kernels";
    if (bytes == 0 || !status_.ok()) return;
    Protect(PROT_READ | PROT_WRITE);
    std::memcpy(to, from, bytes);
    Protect(PROT_NONE);
  }

  void Download(const void* from, void* to, size_t bytes) override {
    CHECK(recorded_ == nullptr) << "a recording may only launch kernels";
    if (bytes > 0) queue_.emplace_back([=] { std::memcpy(to, from, bytes); });
  }

  absl::Status Wait() override {
    Drain();
    return status_.ok() ? cpu_->Wait() : status_;
  }

  void Replay(std::unique_ptr<Recording>& recording,
              absl::FunctionRef<void()> calls) override {
    if (recording == nullptr) {
      recording = std::make_unique<Calls>();
      return calls();
    }
    auto& kernels = static_cast<Calls&>(*recording).kernels;
    if (!kernels) {
      recorded_ = &kernels.emplace();
      calls();
      recorded_ = nullptr;
    }
    for (const Kernel& kernel : *kernels) Launch(kernel);
  }

  void Launch(const Kernel& kernel) override {
    if (recorded_ != nullptr) return recorded_->push_back(kernel);
    queue_.emplace_back([this, kernel] { cpu_->Launch(kernel); });
  }

 private:
  struct Calls final : Recording {
    std::optional<std::vector<Kernel>> kernels;
  };

  static constexpr size_t kBytes = size_t{4} << 30;

  void Protect(int access) {
    for (const auto& [data, bytes] : arrays_)
      PCHECK(mprotect(data, bytes, access) == 0);
  }

  void Drain() {
    CHECK(recorded_ == nullptr) << "a recording may only launch kernels";
    if (!queue_.empty() && status_.ok() && cpu_->Wait().ok()) {
      Protect(PROT_READ | PROT_WRITE);
      for (const auto& work : queue_) work();
      Protect(PROT_NONE);
    }
    queue_.clear();
  }

  const std::unique_ptr<Device> cpu_ = NewCpuDevice(1);
  std::map<void*, size_t> arrays_;
  size_t allocated_ = 0;
  std::vector<std::function<void()>> queue_;
  std::vector<Kernel>* recorded_ = nullptr;  // Set while it records.
  absl::Status status_;
};

}  // namespace

std::unique_ptr<Device> NewSimulatedGpu() {
  return std::make_unique<SimulatedGpu>();
}

}  // namespace lockstep
