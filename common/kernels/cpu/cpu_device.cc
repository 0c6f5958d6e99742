#include "common/kernels/cpu/cpu_device.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "common/kernels/cpu/portable.h"
#include "common/kernels/cpu/tuned.h"
#include "hwy/targets.h"

namespace lockstep {
namespace {

constexpr size_t kCacheLine = 64;
constexpr size_t kHugePage = size_t{2} << 20;

// The memory of the devices that compute on the host.
class HostDevice : public Device {
 public:
  bool SharesHostMemory() const override { return true; }

  void* Allocate(Memory /*memory*/, size_t bytes) override {
    if (bytes == 0 || !status_.ok()) return nullptr;
    // Linux would grant more than there is, and kill the process on first use.
    const auto installed =
        static_cast<size_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
    const size_t alignment = bytes >= kHugePage ? kHugePage : kCacheLine;
    void* data = nullptr;
    if (allocated_ + bytes > installed ||
        posix_memalign(&data, alignment, bytes) != 0) {
      status_ = absl::ResourceExhaustedError(absl::StrFormat(
          "out of memory: the model and a batch need over %d MiB; lower "
          "batch_size or make the layers smaller",
          (allocated_ + bytes) >> 20));
      return nullptr;
    }
    allocated_ += bytes;
    size_t untouched = 0;
    if (alignment == kHugePage) {
      // MatMul walks down columns, which touches a new small page with each
      // term.
      madvise(data, bytes, MADV_HUGEPAGE);
      // Such pages read as zeros, and take room only once they are written. So
      // short texts leave most of a workspace for long ones alone.
      const size_t whole = bytes / kHugePage * kHugePage;
      if (madvise(data, whole, MADV_DONTNEED) == 0) untouched = whole;
    }
    std::memset(static_cast<char*>(data) + untouched, 0, bytes - untouched);
    return data;
  }

  void Free(Memory /*memory*/, void* data, size_t bytes) override {
    std::free(data);
    allocated_ -= bytes;
  }

  void Upload(const void* from, void* to, size_t bytes) override {
    std::memcpy(to, from, bytes);
  }
  void Download(const void* from, void* to, size_t bytes) override {
    Upload(from, to, bytes);
  }
  absl::Status Wait() override { return status_; }

  void Replay(std::unique_ptr<Recording>& /*recording*/,
              absl::FunctionRef<void()> calls) override {
    calls();
  }

 private:
  size_t allocated_ = 0;
  absl::Status status_;
};

class CpuDevice final : public HostDevice {
 public:
  explicit CpuDevice(int threads) : threads_(threads) {
    for (int i = 0; threads > 1 && i < threads; ++i)
      cores_.push_back(std::make_unique<CpuDevice>(1));
  }

  std::string Description() const override {
    const int count = threads_.pool.threads();
    return absl::StrFormat(
        "%s, %d thread%s",
        hwy::TargetName(hwy::SupportedAndGeneratedTargets().front()), count,
        count == 1 ? "" : "s");
  }

  void Launch(const Kernel& kernel) override {
    std::visit(
        [&]<typename Args>(const Args& args) {
          if constexpr (cpu::IsTuned<Args>) {
            cpu::RunTuned(threads_, args);
          } else {
            cpu::RunPortable(threads_.pool, kernel);
          }
        },
        kernel);
  }

  int cores() const override { return threads_.pool.threads(); }

  void RunOnCores(int64_t tasks, CoreTask run) override {
    threads_.pool.Run(tasks, [&](int64_t task, int thread) {
      run(task, thread, cores_.empty() ? *this : *cores_[thread]);
    });
  }

 private:
  cpu::Threads threads_;
  std::vector<std::unique_ptr<CpuDevice>> cores_;  // Unless it is one itself.
};

class ReferenceDevice final : public HostDevice {
 public:
  std::string Description() const override { return "scalar reference"; }

  void Launch(const Kernel& kernel) override {
    std::visit(
        [](const auto& args) {
          for (int stage = 0; stage < StagesOf(args); ++stage) {
            // Backwards, so that a task which relies on another's result shows.
            for (int64_t task = args.tasks(); task > 0; --task)
              RunTask(args, task - 1, stage);
          }
        },
        kernel);
  }
};

// Found once, because choosing a target hides the others from Highway.
const std::vector<int64_t>& AllTargets() {
  static const auto& targets =
      *new std::vector<int64_t>(hwy::SupportedAndGeneratedTargets());
  return targets;
}

}  // namespace

std::unique_ptr<Device> NewCpuDevice(int threads) {
  return std::make_unique<CpuDevice>(threads);
}

std::unique_ptr<Device> NewReferenceDevice() {
  return std::make_unique<ReferenceDevice>();
}

std::vector<std::string> CpuTargets() {
  std::vector<std::string> names;
  for (const int64_t target : AllTargets())
    names.emplace_back(hwy::TargetName(target));
  return names;
}

absl::Status UseCpuTarget(std::string_view name) {
  for (const int64_t target : AllTargets()) {
    if (absl::EqualsIgnoreCase(name, hwy::TargetName(target))) {
      hwy::SetSupportedTargetsForTest(target);
      return absl::OkStatus();
    }
  }
  return absl::InvalidArgumentError(
      absl::StrFormat("this CPU has no target \"%s\"; it runs %s", name,
                      absl::StrJoin(CpuTargets(), ", ")));
}

}  // namespace lockstep
