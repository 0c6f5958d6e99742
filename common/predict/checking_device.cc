#include "common/predict/checking_device.h"

#include "common/base/pages.h"
#include "common/kernels/device_wrapper.h"
#include "glog/logging.h"

namespace lockstep {
namespace {

class CheckingDevice final : public DeviceWrapper {
 public:
  CheckingDevice(Device& host, const BlockChecks& checks)
      : DeviceWrapper(host), checks_(checks) {}

  void Launch(const Kernel& kernel) override {
    if (const auto* gather = std::get_if<GatherArgs>(&kernel)) {
      for (int64_t i = 0; i < gather->count; ++i)
        checks_.Check(BytesOf(absl::Span(gather->RowOf(i), gather->width)));
    }
    inner().Launch(kernel);
  }

  void RunOnCores(int64_t tasks, CoreTask run) override {
    inner().RunOnCores(tasks, [&](int64_t task, int index, Device& core) {
      CheckingDevice checked(core, checks_);
      run(task, index, checked);
    });
  }

 private:
  const BlockChecks& checks_;
};

}  // namespace

std::unique_ptr<Device> NewCheckingDevice(Device& host,
                                          const BlockChecks& checks) {
  CHECK(host.SharesHostMemory());
  return std::make_unique<CheckingDevice>(host, checks);
}

}  // namespace lockstep
