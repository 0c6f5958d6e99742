#include "client/library/predictor_leases.h"

#include <utility>

#include <algorithm>
#include "absl/cleanup/cleanup.h"
#include "absl/status/status_macros.h"
#include "common/kernels/cpu/cpu_device.h"

namespace lockstep::client {

absl::Status PredictorLeases::With(
    int threads, const std::string& layer,
    absl::FunctionRef<absl::Status(Predictor&)> use) {
  // Moving the node of a list cannot fail.
  std::list<Lease> held;
  {
    std::unique_lock lock(mutex_);
    returned_.wait(lock, [&] { return threads_lent_ + threads <= cores_; });
    idle_.remove_if([&](const Lease& each) { return each.threads != threads; });
    threads_lent_ += threads;
    const auto idle = std::ranges::find(idle_, layer, &Lease::layer);
    if (idle != idle_.end()) held.splice(held.end(), idle_, idle);
  }
  // An exception may leave the predictor in any state.
  bool is_sound = false;
  const absl::Cleanup give_back = [&] {
    const std::lock_guard lock(mutex_);
    threads_lent_ -= threads;
    if (is_sound) idle_.splice(idle_.begin(), held);
    returned_.notify_all();
  };
  Lease& lease = held.empty() ? held.emplace_back() : held.front();
  if (!lease.predictor) {
    lease.threads = threads;
    lease.layer = layer;
    lease.device = NewCpuDevice(threads);
    ABSL_ASSIGN_OR_RETURN(
        lease.predictor,
        Predictor::Create(*lease.device, model_,
                          {.layer = layer, .threads = threads}));
  }
  absl::Status status = use(*lease.predictor);
  lease.predictor->encoder().TakeUnseen();
  is_sound = true;
  return status;
}

}  // namespace lockstep::client
