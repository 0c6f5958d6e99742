#include "common/kernels/cpu/cpu_device.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "common/kernels/cpu/elementwise.h"
#include "common/kernels/cpu/gru.h"
#include "common/kernels/cpu/images.h"
#include "common/kernels/cpu/lookups.h"
#include "common/kernels/cpu/lstm.h"
#include "common/kernels/cpu/matmul.h"
#include "common/kernels/cpu/normalization.h"
#include "common/kernels/cpu/thread_pool.h"
#include "hwy/targets.h"

namespace lockstep {
namespace {

// Rough costs of one element, in the pool's unit, for choosing thread counts.
constexpr int64_t kCopyCost = 8;
constexpr int64_t kFormulaCost = 30;

constexpr size_t kCacheLine = 64;
constexpr size_t kHugePage = size_t{2} << 20;

class CpuDevice final : public Device, private ExtraKernels {
 public:
  explicit CpuDevice(int threads)
      : pool_(threads), matmuls_(pool_), lookups_(pool_) {}

  std::string Description() const override {
    return absl::StrFormat(
        "%s, %d thread%s",
        hwy::TargetName(hwy::SupportedAndGeneratedTargets().front()),
        pool_.threads(), pool_.threads() == 1 ? "" : "s");
  }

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
    // MatMul walks down columns, which touches a new small page with each
    // term.
    if (alignment == kHugePage) madvise(data, bytes, MADV_HUGEPAGE);
    allocated_ += bytes;
    return std::memset(data, 0, bytes);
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

  void MatMul(const MatMulArgs& args) override { matmuls_.MatMul(args); }
  void WeightGradient(const WeightGradientArgs& args) override {
    matmuls_.WeightGradient(args);
  }

  void Pad(const PadArgs& args) override {
    Split(args.images, args.output.area() * args.channels * kCopyCost, cpu::Pad,
          args);
  }

  void Pool(const Pooling& pooling, const float* x, float* y) override {
    Split(pooling.images, ImageCost(pooling), cpu::Pool, pooling, x, y);
  }

  void PoolBackward(const PoolBackwardArgs& args) override {
    Split(args.pooling.images, ImageCost(args.pooling), cpu::PoolBackward,
          args);
  }

  void Map(int64_t count, const float* x, Activation activation,
           ActivationGradient activation_gradient, float* y) override {
    Split(count, kCopyCost, cpu::Map, x, activation, activation_gradient, y);
  }

  void Softmax(int64_t rows, int64_t width, const float* x, float* y) override {
    Split(rows, width * kFormulaCost, cpu::Softmax, width, x, y);
  }

  void SoftmaxBackward(int64_t rows, int64_t width, const float* y,
                       const float* dy, ActivationGradient activation_gradient,
                       float* dx) override {
    Split(rows, width * kFormulaCost, cpu::SoftmaxBackward, width, y, dy,
          activation_gradient, dx);
  }

  void Dropout(const DropoutArgs& args) override {
    Split(args.rows, args.width * kFormulaCost, cpu::Dropout, args);
  }

  void ComputeLoss(const LossArgs& args) override {
    Split(args.rows, args.width * kFormulaCost, cpu::ComputeLoss, args);
  }

  void Update(const UpdateArgs& args) override {
    Split(args.count, kFormulaCost, cpu::Update, args);
  }

  void LstmForward(const LstmForwardArgs& args) override {
    SplitLstm(cpu::LstmForward, args);
  }
  void LstmBackward(const LstmBackwardArgs& args) override {
    SplitLstm(cpu::LstmBackward, args);
  }

  ExtraKernels* extra() override { return this; }

 private:
  void ApplyUnfusedActivation(const UnfusedActivationArgs& args) override {
    Split(args.count, kFormulaCost, cpu::ApplyUnfusedActivation, args);
  }
  void Copy(const CopyArgs& args) override {
    Split(args.rows, args.width * kCopyCost, cpu::Copy, args);
  }

  void LookUp(const Lookup& lookup, int64_t rows, const float* table,
              float* y) override {
    lookups_.LookUp(lookup, rows, table, y);
  }
  void LookUpBackward(const LookupBackwardArgs& args) override {
    lookups_.Backward(args);
  }
  void PackedMatMul(const PackedMatMulArgs& args) override {
    Split(args.rows, args.packed_width * args.n * kCopyCost, cpu::PackedMatMul,
          args);
  }

  void Normalize(const Normalization& args, float* y) override {
    const int64_t parts =
        args.over == Normalization::kLane ? args.layout.held.count : args.rows;
    Split(parts, CostOfPart(args, parts), cpu::Normalize, args, y);
  }
  void NormalizeBackward(const NormalizeBackwardArgs& args) override {
    const int lanes = args.normalization.layout.held.count;
    Split(lanes, CostOfPart(args.normalization, lanes), cpu::NormalizeBackward,
          args);
  }

  void GruForward(const GruTape& tape, float* y) override {
    pool_.Split(tape.rows, RowCost(tape),
                [&](int64_t begin, int64_t end, int thread) {
                  cpu::GruForward(begin, end, tape, y, matmuls_, thread);
                });
  }
  void GruBackward(const GruTape& tape, const float* dy,
                   float* carry) override {
    pool_.Split(
        tape.rows, RowCost(tape), [&](int64_t begin, int64_t end, int thread) {
          cpu::GruBackward(begin, end, tape, dy, carry, matmuls_, thread);
        });
  }

  static int64_t CostOfPart(const Normalization& args, int64_t parts) {
    return args.rows * args.vectors_per_row * args.width * kFormulaCost /
           std::max<int64_t>(parts, 1);
  }
  static int64_t RowCost(const GruTape& tape) {
    return int64_t{6} * tape.steps * tape.units * (tape.units + kFormulaCost);
  }
  static int64_t ImageCost(const Pooling& pooling) {
    return pooling.geometry.input.area() * pooling.channels * kCopyCost;
  }

  template <typename Kernel, typename... Args>
  void Split(int64_t count, int64_t cost_each, Kernel kernel,
             const Args&... args) {
    pool_.Split(count, cost_each,
                [&](int64_t begin, int64_t end, int /*thread*/) {
                  kernel(begin, end, args...);
                });
  }

  template <typename Kernel, typename Args>
  void SplitLstm(Kernel kernel, const Args& args) {
    const LstmTape& tape = args.tape;
    const int64_t row_cost =
        int64_t{8} * tape.steps * tape.units * (tape.inputs + tape.units);
    pool_.Split(tape.rows, row_cost,
                [&](int64_t begin, int64_t end, int thread) {
                  kernel(begin, end, args, matmuls_, thread);
                });
  }

  ThreadPool pool_;
  cpu::MatMulScheduler matmuls_;
  cpu::Lookups lookups_;
  size_t allocated_ = 0;
  absl::Status status_;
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
