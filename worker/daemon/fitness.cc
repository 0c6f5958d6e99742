#include "worker/daemon/fitness.h"

#include "absl/status/status_macros.h"
#include "common/files/scratch_file.h"
#include "common/kernels/devices.h"
#include "glog/logging.h"

namespace lockstep::worker {
namespace {

absl::Status TryOut(MachinePart part, const WorkerOptions& options) {
  switch (part) {
    case MachinePart::kCacheFolder: {
      ABSL_ASSIGN_OR_RETURN(const auto file,
                            ScratchFile::Create(options.cache_folder));
      return file->Write(0, std::string(1 << 20, 'x'));
    }
    case MachinePart::kDevice: {
      ABSL_ASSIGN_OR_RETURN(const auto device,
                            OpenDevice(options.device, /*threads=*/1));
      return device->Wait();
    }
  }
  LOG(FATAL) << "unknown part of the machine";
}

}  // namespace

void Fitness::Test(MachinePart part) {
  // Its user is watching, and learns more from a run that fails than from one
  // that waits for a repair.
  if (options_.beside_user()) return;
  tested_ = part;
  const std::string fault(TryOut(part, options_).message());
  if (fault == fault_) return;
  LOG(WARNING) << activity_.LogPrefix()
               << (fault.empty() ? "is fit for work again"
                                 : "takes no work for now: " + fault);
  fault_ = fault;
  supervisor_.AnnounceFault(fault_);
}

void Fitness::Retest() {
  if (!fit()) Test(tested_);
}

void Fitness::OnAttached() {
  if (!fit()) supervisor_.AnnounceFault(fault_);
}

}  // namespace lockstep::worker
