#include "common/kernels/self_test/self_test.h"

#include <bit>
#include <cmath>
#include <functional>
#include <set>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "common/kernels/cpu/cpu_device.h"
#include "common/kernels/self_test/comparison.h"
#include "tests/kernels/every_kernel.h"
#include "tests/status_assertions.h"

namespace lockstep::self_test {
namespace {

// The CPU behind memory of its own, as a GPU has. After each kernel, `tamper`
// is shown that memory as it was before and as it is now.
class TamperedDevice final : public Device {
 public:
  using Tamper = std::function<absl::Status(
      const Kernel&, absl::Span<const float> before, absl::Span<float> after)>;

  explicit TamperedDevice(Tamper tamper) : tamper_(std::move(tamper)) {}

  std::string Description() const override { return "Faulty 9000"; }
  bool SharesHostMemory() const override { return false; }
  void* Allocate(Memory memory, size_t bytes) override {
    return cpu_->Allocate(memory, bytes);
  }
  void Free(Memory memory, void* data, size_t bytes) override {
    cpu_->Free(memory, data, bytes);
  }
  void Upload(const void* from, void* to, size_t bytes) override {
    cpu_->Upload(from, to, bytes);
    uploaded_ = {static_cast<float*>(to), bytes / sizeof(float)};
  }
  void Download(const void* from, void* to, size_t bytes) override {
    cpu_->Download(from, to, bytes);
  }
  absl::Status Wait() override { return status_.ok() ? cpu_->Wait() : status_; }
  void Replay(std::unique_ptr<Recording>& recording,
              absl::FunctionRef<void()> calls) override {
    cpu_->Replay(recording, calls);
  }
  void Launch(const Kernel& kernel) override {
    before_.assign(uploaded_.begin(), uploaded_.end());
    cpu_->Launch(kernel);
    status_.Update(tamper_(kernel, before_, uploaded_));
  }

 private:
  const std::unique_ptr<Device> cpu_ = NewCpuDevice(1);
  const Tamper tamper_;
  absl::Span<float> uploaded_;
  std::vector<float> before_;
  absl::Status status_;
};

void FlipBits(float& value, uint32_t bits) {
  value = std::bit_cast<float>(std::bit_cast<uint32_t>(value) ^ bits);
}

// Calls `change` with each float that a kernel has changed, until it says that
// it is done.
TamperedDevice::Tamper ChangeResults(
    std::function<bool(const Kernel&, float&)> change) {
  return [change = std::move(change), done = false](
             const Kernel& kernel, absl::Span<const float> before,
             absl::Span<float> after) mutable {
    for (size_t i = 0; i < after.size() && !done; ++i) {
      if (std::bit_cast<uint32_t>(before[i]) !=
          std::bit_cast<uint32_t>(after[i])) {
        done = change(kernel, after[i]);
      }
    }
    return absl::OkStatus();
  };
}

TEST(SelfTestTest, PassesThePortableDefinitions) {
  ASSERT_OK(SelfTest(*NewReferenceDevice()));
}

TEST(SelfTestTest, RefusesOneFlippedBitOfAnyKernelByName) {
  std::set<std::string> names;
  for (const Kernel& faulty : EveryKernel()) {
    TamperedDevice device(ChangeResults([&](const Kernel& ran, float& result) {
      if (ran.index() != faulty.index() || !std::isfinite(result)) return false;
      FlipBits(result, 1);
      return true;
    }));
    const std::string name = KernelName(faulty);
    EXPECT_THAT(SelfTest(device),
                testing::AllOf(IsBadInput("Faulty 9000 failed its self-test"),
                               IsBadInput(absl::StrCat("kernel ", name, " (")),
                               IsBadInput("--device cpu")));
    names.insert(name);
  }
  EXPECT_EQ(names.size(), std::variant_size_v<Kernel>);
  EXPECT_THAT(names, testing::IsSupersetOf({"Map", "MatMul", "GruBackward"}));
}

TEST(SelfTestTest, RefusesADeviceThatFlushesDenormalsOrLosesTheSignOfZero) {
  for (const int kind : {FP_SUBNORMAL, FP_ZERO}) {
    TamperedDevice device(ChangeResults([&](const Kernel&, float& result) {
      if (std::fpclassify(result) == kind) result = 0;
      return false;
    }));
    EXPECT_THAT(SelfTest(device), IsBadInput("failed its self-test"));
  }
}

TEST(SelfTestTest, AcceptsOtherNans) {
  int changed = 0;
  TamperedDevice device(ChangeResults([&](const Kernel&, float& result) {
    if (!std::isnan(result)) return false;
    result = std::bit_cast<float>(0x7FFFFFFF);
    ++changed;
    return false;
  }));
  ASSERT_OK(SelfTest(device));
  EXPECT_GT(changed, 0);
}

TEST(SelfTestTest, RefusesAWriteBeyondAnArray) {
  TamperedDevice device([](const Kernel& kernel, auto, auto) {
    if (const auto* args = std::get_if<SoftmaxArgs>(&kernel))
      args->y[args->vectors * args->width] = 0.25F;
    return absl::OkStatus();
  });
  EXPECT_THAT(SelfTest(device), IsBadInput("kernel Softmax ("));
}

TEST(SelfTestTest, NamesTheKernelInWhichADeviceFails) {
  TamperedDevice device([](const Kernel& kernel, auto, auto) {
    return std::holds_alternative<CopyArgs>(kernel)
               ? absl::InternalError("an illegal address")
               : absl::OkStatus();
  });
  EXPECT_THAT(SelfTest(device),
              FailsWith(absl::StatusCode::kInternal,
                        "an illegal address in the kernel Copy"));
}

TEST(SelfTestTest, ReportsADeviceWithoutMemory) {
  const std::unique_ptr<Device> device = NewCpuDevice(1);
  const Buffer<float> too_large(*device, int64_t{1} << 46);
  EXPECT_THAT(SelfTest(*device),
              FailsWith(absl::StatusCode::kResourceExhausted, "out of memory"));
}

}  // namespace
}  // namespace lockstep::self_test
