#include "common/predict/checking_device.h"

#include "common/base/pages.h"
#include "glog/logging.h"

namespace lockstep {
namespace {

class CheckingDevice final : public Device {
 public:
  CheckingDevice(Device& host, const BlockChecks& checks)
      : host_(host), checks_(checks) {}

  void Launch(const Kernel& kernel) override {
    if (const auto* gather = std::get_if<GatherArgs>(&kernel)) {
      for (int64_t i = 0; i < gather->count; ++i)
        checks_.Check(BytesOf(absl::Span(gather->RowOf(i), gather->width)));
    }
    host_.Launch(kernel);
  }
  void Replay(std::unique_ptr<Recording>& /*recording*/,
              absl::FunctionRef<void()> calls) override {
    calls();
  }

  std::string Description() const override { return host_.Description(); }
  bool SharesHostMemory() const override { return true; }
  void* Allocate(Memory memory, size_t bytes) override {
    return host_.Allocate(memory, bytes);
  }
  void Free(Memory memory, void* data, size_t bytes) override {
    host_.Free(memory, data, bytes);
  }
  void Upload(const void* from, void* to, size_t bytes) override {
    host_.Upload(from, to, bytes);
  }
  void Download(const void* from, void* to, size_t bytes) override {
    host_.Download(from, to, bytes);
  }
  absl::Status Wait() override { return host_.Wait(); }

 private:
  Device& host_;
  const BlockChecks& checks_;
};

}  // namespace

std::unique_ptr<Device> NewCheckingDevice(Device& host,
                                          const BlockChecks& checks) {
  CHECK(host.SharesHostMemory());
  return std::make_unique<CheckingDevice>(host, checks);
}

}  // namespace lockstep
