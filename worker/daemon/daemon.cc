#include "worker/daemon/daemon.h"

#include <memory>
#include <optional>
#include <utility>
#include <variant>

#include "absl/status/status_macros.h"
#include "absl/time/clock.h"
#include "common/base/numerics_version.h"
#include "common/kernels/self_test/self_test.h"
#include "common/os/fault_point.h"
#include "common/protocol/protocol.h"
#include "common/web/web_server.h"
#include "glog/logging.h"
#include "worker/daemon/activity.h"
#include "worker/daemon/fitness.h"
#include "worker/daemon/local_machine.h"
#include "worker/daemon/supervisor.h"
#include "worker/daemon/work_watch.h"
#include "worker/driver/driver.h"
#include "worker/net/connections.h"

namespace lockstep::worker {
namespace {

constexpr absl::Duration kReattachDelay = absl::Milliseconds(50);

// Whether the coordinator will never take this worker, so that attaching again
// is pointless.
bool IsTurnedAway(const absl::Status& status) {
  return absl::IsFailedPrecondition(status) || absl::IsUnimplemented(status) ||
         absl::IsUnauthenticated(status) || absl::IsPermissionDenied(status);
}

// The loop of the working thread. It owns the parts of the process.
class Daemon final : private Transport {
 public:
  Daemon(const WorkerOptions& options, const Access& access, Route route)
      : options_(options),
        activity_(options.name),
        connections_(options.network, access.credentials, std::move(route),
                     [this] { return activity_.LogPrefix(); }),
        supervisor_(connections_, watch_),
        fitness_(options, activity_, supervisor_),
        machine_(options, access.roots, connections_, activity_, watch_,
                 fitness_),
        driver_({.name = options.name,
                 .memory_bytes = options.memory_bytes,
                 .memory_shares = options.memory_shares,
                 .max_scan_tasks = machine_.scan_threads()},
                machine_, *this) {}

  absl::Status Run() {
    ABSL_RETURN_IF_ERROR(ServeMetrics());
    ABSL_ASSIGN_OR_RETURN(Device* const device, machine_.NewDevice());
    ABSL_RETURN_IF_ERROR(TestUnlessCpu(*device));
    supervisor_.Ready();
    v1::Hello hello;
    hello.set_protocol_version(kProtocolVersion);
    hello.set_numerics_version(kNumericsVersion);
    hello.set_name(options_.name);
    hello.set_device(device->Description());
    while (
        connections_.AwaitCoordinator([&] { return supervisor_.leaving(); })) {
      hello.set_lineage(driver_.core().lineage());
      ABSL_RETURN_IF_ERROR(ServeOneStream(hello));
      absl::SleepFor(kReattachDelay);
    }
    return absl::OkStatus();
  }

 private:
  // Once for the process, although each generation opens the device anew.
  absl::Status TestUnlessCpu(Device& device) const {
    if (options_.device == "cpu") return absl::OkStatus();
    const absl::Time start = SteadyNow();
    ABSL_RETURN_IF_ERROR(SelfTest(device));
    LOG(INFO) << activity_.LogPrefix() << device.Description()
              << " passed its self-test in "
              << absl::ToInt64Milliseconds(SteadyNow() - start) << " ms";
    return absl::OkStatus();
  }

  absl::Status ServeOneStream(const v1::Hello& hello) {
    ABSL_RETURN_IF_ERROR(connections_.Attach(hello));
    fitness_.OnAttached();
    activity_.SetAttached(true);
    LOG(INFO) << activity_.LogPrefix() << "attached to "
              << options_.network.coordinator << " with " << hello.device();
    while (!connections_.ended()) TakeTurn();
    activity_.SetAttached(false);
    driver_.Disconnect();
    absl::Status ended = connections_.Detach();
    if (IsTurnedAway(ended)) return ended;
    LOG_IF(WARNING, !supervisor_.leaving())
        << activity_.LogPrefix() << "lost the coordinator: " << ended.message();
    return absl::OkStatus();
  }

  // Handles one message or, if none is waiting, does one piece of work.
  void TakeTurn() {
    const absl::Duration idle =
        fitness_.fit() ? absl::InfiniteDuration() : Fitness::kRetestInterval;
    std::optional<Incoming> message =
        connections_.Receive(driver_.HasWork() ? absl::ZeroDuration() : idle);
    if (!message) fitness_.Retest();

    watch_.Begin();
    const absl::Time start = SteadyNow();
    if (message) {
      if (const auto* order = std::get_if<v1::CoordinatorMessage>(&*message))
        activity_.OnReceived(*order);
      driver_.Handle(*std::move(message));
    } else {
      PassRoundFaultPoint();
      driver_.DoWork();
    }
    activity_.AddBusy(SteadyNow() - start);
    NoteStep();
    watch_.End();
  }

  // Lets a test fail the worker as it begins a given step or validation, or
  // halfway through a step's exchanges of statistics.
  void PassRoundFaultPoint() const {
    const Trainer* const trainer = driver_.core().trainer();
    if (!trainer) return;
    if (trainer->validating()) {
      FaultPoint("validation-after", trainer->progress().steps());
    } else if (trainer->halfway()) {
      FaultPoint("mid-step", trainer->progress().steps() + 1);
    } else {
      FaultPoint("step", trainer->progress().steps() + 1);
    }
  }

  void NoteStep() {
    const Core& core = driver_.core();
    if (const Trainer* trainer = core.trainer())
      activity_.OnStep(trainer->progress().steps(), core.generation());
  }

  void ToCoordinator(v1::WorkerMessage message) override {
    // So that a line in the log names the step that has just ended.
    NoteStep();
    activity_.OnSent(message);
    connections_.Send(std::move(message));
  }

  void ToPeer(Effects::PeerEnvelope envelope) override {
    if (envelope.message.has_sum())
      FaultPoint("peer-sum", envelope.message.sum().round());
    if (envelope.message.has_file())
      FaultPoint("peer-piece", envelope.message.file().offset());
    if (connections_.SendThroughMemory(envelope.rank, envelope.message)) return;
    connections_.SendToPeer(envelope.rank, envelope.address,
                            envelope.Release());
  }

  std::optional<Incoming> Poll() override {
    return connections_.Poll(Core::CanInterrupt);
  }

  void HangUpOnPeers() override { connections_.HangUpOnPeers(); }

  absl::Status ServeMetrics() {
    if (options_.network.metrics.empty()) return absl::OkStatus();
    const auto ready = [this] {
      return activity_.attached() && !supervisor_.leaving();
    };
    const auto report = [this](MetricList& list) {
      activity_.Report(list);
      list.Add("lockstep_worker_threads", "Threads that it computes on.",
               options_.threads);
    };
    ABSL_ASSIGN_OR_RETURN(
        web_,
        WebServer::Start(options_.network.metrics,
                         connections_.metrics_credentials(), {ready, report}));
    LOG(INFO) << activity_.LogPrefix() << "serving " << web_->url()
              << "metrics";
    return absl::OkStatus();
  }

  // Each may use those declared before it.
  const WorkerOptions& options_;
  Activity activity_;
  WorkWatch watch_;
  Connections connections_;
  Supervisor supervisor_;
  Fitness fitness_;
  LocalMachine machine_;
  Driver driver_;
  std::unique_ptr<WebServer> web_;
};

}  // namespace

absl::Status Serve(const WorkerOptions& options) {
  ABSL_ASSIGN_OR_RETURN(const Access access, Access::Of(options));
  ABSL_ASSIGN_OR_RETURN(Route route,
                        Route::Choose(options.network, access.credentials));
  return Daemon(options, access, std::move(route)).Run();
}

}  // namespace lockstep::worker
