#include "common/kernels/profiler.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <fstream>
#include <mutex>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "common/kernels/device_wrapper.h"
#include "common/kernels/self_test/comparison.h"

namespace lockstep {
namespace {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

// For a product m, n and k. For any other kernel its tasks, and for a Map also
// its inputs and instructions.
struct CallSize {
  std::array<int64_t, 3> sizes = {};
  bool is_product = false;
};

template <typename Args>
CallSize SizeOf(const Args& args) {
  return {{args.tasks()}};
}
CallSize SizeOf(const MapArgs& args) {
  return {{args.count, args.input_count, args.instruction_count}};
}
CallSize SizeOf(const MatMulArgs& args) {
  return {{args.m, args.n, args.k}, true};
}
CallSize SizeOf(const BatchMatMulArgs& args) {
  return {{args.batches * args.first.m, args.first.n, args.first.k}, true};
}
CallSize SizeOf(const WeightGradientArgs& args) {
  const LaneRange lanes = args.lanes.subtree;
  const int64_t rows = args.lanes.layout.Start(lanes.end()) -
                       args.lanes.layout.Start(lanes.first);
  // The number of packed tokens may lie in a GPU's memory.
  if (args.lanes.tokens.starts != nullptr) return {{args.m, args.n}};
  return {{args.m + args.with_bias, args.n, rows * args.terms_per_row}, true};
}

// Thread-safe.
class Profile {
 public:
  explicit Profile(std::string path) : path_(std::move(path)) {}

  // The kernel had one of so many `cores` to itself, or all if that is 1.
  void Add(const Kernel& kernel, Seconds time, int cores) {
    const CallSize size =
        std::visit([](const auto& args) { return SizeOf(args); }, kernel);
    const std::lock_guard lock(mutex_);
    Line& line = lines_[{kernel.index(), size.sizes}];
    if (line.calls++ == 0) line = {self_test::KernelName(kernel), size, 1};
    line.seconds += time.count() / cores;
    if (Clock::now() - since_ > std::chrono::seconds(2)) WriteTable();
  }

 private:
  struct Line {
    std::string name;
    CallSize size;
    int64_t calls = 0;
    double seconds = 0;
  };

  void WriteTable() {
    const double all = Seconds(Clock::now() - since_).count();
    std::vector<Line> lines;
    for (auto& [key, line] : std::exchange(lines_, {}))
      lines.push_back(std::move(line));
    std::ranges::sort(lines, std::greater(), &Line::seconds);
    std::ofstream file(path_);
    file << " share    calls   µs each  GFLOP/s  kernel\n";
    double outside = all;
    for (const auto& [name, size, calls, seconds] : lines) {
      const auto [m, n, k] = size.sizes;
      const double rate = 2e-9 * m * n * k * calls / seconds;
      file << absl::StrFormat(
          "%5.1f%% %8d %9.1f %8s  %s %s\n", 100 * seconds / all, calls,
          1e6 * seconds / calls,
          size.is_product ? absl::StrFormat("%.0f", rate) : "", name,
          absl::StrJoin(size.sizes.begin(), size.sizes.end() - !n - !k, " x "));
      outside -= seconds;
    }
    file << absl::StrFormat("%5.1f%% %27s  outside the kernels\n",
                            100 * outside / all, "");
    since_ = Clock::now();
  }

  const std::string path_;
  std::mutex mutex_;
  absl::flat_hash_map<std::pair<size_t, std::array<int64_t, 3>>, Line> lines_;
  Clock::time_point since_ = Clock::now();
};

class TimedDevice : public DeviceWrapper {
 public:
  TimedDevice(Device& device, Profile& profile, int siblings)
      : DeviceWrapper(device), profile_(profile), siblings_(siblings) {}

  void Launch(const Kernel& kernel) final {
    const Clock::time_point start = Clock::now();
    inner().Launch(kernel);
    inner().Wait().IgnoreError();
    profile_.Add(kernel, Clock::now() - start, siblings_);
  }

  void RunOnCores(int64_t tasks, CoreTask run) final {
    inner().RunOnCores(tasks, [&](int64_t task, int index, Device& core) {
      TimedDevice timed(core, profile_, cores());
      run(task, index, timed);
    });
  }

 private:
  Profile& profile_;
  const int siblings_;  // How many such devices work at once.
};

class OwningTimedDevice final : public TimedDevice {
 public:
  OwningTimedDevice(std::unique_ptr<Device> device,
                    std::unique_ptr<Profile> profile)
      : TimedDevice(*device, *profile, 1),
        device_(std::move(device)),
        own_profile_(std::move(profile)) {}

 private:
  const std::unique_ptr<Device> device_;
  const std::unique_ptr<Profile> own_profile_;
};

}  // namespace

std::unique_ptr<Device> WithProfile(std::unique_ptr<Device> device,
                                    std::string path) {
  return std::make_unique<OwningTimedDevice>(
      std::move(device), std::make_unique<Profile>(std::move(path)));
}

}  // namespace lockstep
