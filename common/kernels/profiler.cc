#include "common/kernels/profiler.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <fstream>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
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

class Profiler final : public Device {
 public:
  Profiler(std::unique_ptr<Device> device, std::string path)
      : device_(std::move(device)), path_(std::move(path)) {}

  std::string Description() const override { return device_->Description(); }
  bool SharesHostMemory() const override { return device_->SharesHostMemory(); }
  std::optional<int64_t> FreeBytes() override { return device_->FreeBytes(); }
  void* Allocate(Memory memory, size_t bytes) override {
    return device_->Allocate(memory, bytes);
  }
  void Free(Memory memory, void* data, size_t bytes) override {
    device_->Free(memory, data, bytes);
  }
  void Upload(const void* from, void* to, size_t bytes) override {
    device_->Upload(from, to, bytes);
  }
  void Download(const void* from, void* to, size_t bytes) override {
    device_->Download(from, to, bytes);
  }
  absl::Status Wait() override { return device_->Wait(); }
  void Replay(std::unique_ptr<Recording>& /*recording*/,
              absl::FunctionRef<void()> calls) override {
    calls();
  }

  void Launch(const Kernel& kernel) override {
    const Clock::time_point start = Clock::now();
    device_->Launch(kernel);
    device_->Wait().IgnoreError();
    const Clock::time_point end = Clock::now();

    const CallSize size =
        std::visit([](const auto& args) { return SizeOf(args); }, kernel);
    Line& line = lines_[{kernel.index(), size.sizes}];
    if (line.calls++ == 0) line = {self_test::KernelName(kernel), size, 1};
    line.seconds += Seconds(end - start).count();
    if (end - since_ > std::chrono::seconds(2)) WriteTable();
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

  const std::unique_ptr<Device> device_;
  const std::string path_;
  absl::flat_hash_map<std::pair<size_t, std::array<int64_t, 3>>, Line> lines_;
  Clock::time_point since_ = Clock::now();
};

}  // namespace

std::unique_ptr<Device> WithProfile(std::unique_ptr<Device> device,
                                    std::string path) {
  return std::make_unique<Profiler>(std::move(device), std::move(path));
}

}  // namespace lockstep
