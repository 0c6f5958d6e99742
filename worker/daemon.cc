#include "worker/daemon.h"

#include <chrono>
#include <memory>
#include <utility>

#include "absl/status/status_macros.h"
#include "common/kernels/devices.h"
#include "common/kernels/numerics_version.h"
#include "common/model/planner.h"
#include "common/os/signals.h"
#include "common/rpc/protocol.h"
#include "common/rpc/transport.h"
#include "glog/logging.h"
#include "worker/core.h"
#include "worker/link.h"

namespace lockstep::worker {
namespace {

// How often a worker looks for a stop signal.
constexpr absl::Duration kSignalInterval = absl::Milliseconds(100);

// Never goes back, unlike the time of day.
absl::Time SteadyNow() {
  return absl::UnixEpoch() +
         absl::FromChrono(std::chrono::steady_clock::now().time_since_epoch());
}

class Daemon final : public Host {
 public:
  explicit Daemon(const WorkerOptions& options)
      : options_(options), core_(options.name, *this) {}

  absl::Status Run() {
    ABSL_RETURN_IF_ERROR(NewDevice().status());
    v1::Hello hello;
    hello.set_protocol_version(kProtocolVersion);
    hello.set_numerics_version(kNumericsVersion);
    hello.set_name(options_.name);
    hello.set_device(device_->Description());
    for (bool told = false; !Stopping();) {
      link_ = Link::Open(options_.coordinator, hello, absl::Seconds(2));
      if (!link_) {
        LOG_IF(WARNING, !std::exchange(told, true))
            << "no coordinator answers at " << options_.coordinator
            << "; waiting for one";
        continue;
      }
      told = false;
      LOG(INFO) << options_.name << " (" << hello.device() << ") attached to "
                << options_.coordinator;
      Follow();
      core_.Stop();
      absl::Status closed = link_->Close();
      if (absl::IsFailedPrecondition(closed) || absl::IsUnimplemented(closed))
        return closed;
      if (stopping_) break;
      LOG(WARNING) << "lost the coordinator: " << closed.message();
      stopping_ = WaitForStopSignal(kSignalInterval);
    }
    return absl::OkStatus();
  }

  absl::StatusOr<v1::Plan> Plan(const v1::JobSpec& job) override {
    return MakePlan(job, [this] { return Interrupted(); });
  }

  absl::StatusOr<std::vector<LaneRows>> Load(const v1::JobSpec& job,
                                             const v1::Plan& plan,
                                             LaneRange held) override {
    LOG(INFO) << "training " << job.name() << " on lanes " << held.first
              << " to " << held.end() - 1;
    return LoadLanes(job, plan, held, [this] { return Interrupted(); });
  }

  absl::StatusOr<Device*> NewDevice() override {
    device_.reset();
    ABSL_ASSIGN_OR_RETURN(device_,
                          OpenDevice(options_.device, options_.threads));
    return device_.get();
  }

 private:
  void Follow() {
    while (!link_->ended() && !Stopping()) {
      const auto message = link_->Receive(core_.HasWork() ? absl::ZeroDuration()
                                                          : kSignalInterval);
      for (const v1::WorkerMessage& reply :
           message ? core_.Handle(*message) : core_.Work(SteadyNow())) {
        LOG_IF(ERROR, reply.has_failure()) << reply.failure().reason();
        link_->Send(reply);
      }
    }
  }

  bool Interrupted() {
    return link_->HasMessage() || link_->ended() || Stopping();
  }

  bool Stopping() {
    if (const absl::Time now = SteadyNow(); !stopping_ && now >= next_look_) {
      stopping_ = WaitForStopSignal(absl::ZeroDuration());
      next_look_ = now + kSignalInterval;
    }
    return stopping_;
  }

  const WorkerOptions options_;
  std::unique_ptr<Device> device_;
  std::unique_ptr<Link> link_;
  Core core_;
  bool stopping_ = false;
  absl::Time next_look_;
};

}  // namespace

absl::Status Serve(const WorkerOptions& options) {
  ABSL_RETURN_IF_ERROR(CheckAddress(options.coordinator));
  return Daemon(options).Run();
}

}  // namespace lockstep::worker
