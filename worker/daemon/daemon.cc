#include "worker/daemon/daemon.h"

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <memory>
#include <thread>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/match.h"
#include "absl/synchronization/mutex.h"
#include "absl/synchronization/notification.h"
#include "absl/time/clock.h"
#include "common/base/numerics_version.h"
#include "common/data/paths/limits.h"
#include "common/encoder/vector_cache.h"
#include "common/kernels/devices.h"
#include "common/os/fault_point.h"
#include "common/os/service_manager.h"
#include "common/os/signals.h"
#include "common/protocol/protocol.h"
#include "common/rpc/transport.h"
#include "common/web/web_server.h"
#include "glog/logging.h"
#include "worker/core/core.h"
#include "worker/daemon/activity.h"
#include "worker/daemon/file_scanner.h"
#include "worker/daemon/link.h"
#include "worker/daemon/peers.h"
#include "worker/daemon/work_watch.h"

namespace lockstep::worker {
namespace {

constexpr absl::Duration kHeartbeatInterval = absl::Seconds(1);
constexpr absl::Duration kPollInterval = absl::Milliseconds(50);
// Of a machine that is unfit for work.
constexpr absl::Duration kCheckInterval = absl::Seconds(3);

absl::Status TryCacheFolder(const std::string& folder) {
  ABSL_ASSIGN_OR_RETURN(const auto file, ScratchFile::Create(folder));
  return file->Write(0, std::string(1 << 20, 'x'));
}

absl::Status TryDevice(const std::string& name) {
  ABSL_ASSIGN_OR_RETURN(const auto device, OpenDevice(name, /*threads=*/1));
  return device->Wait();
}

bool IsRefusal(const absl::Status& status) {
  return absl::IsFailedPrecondition(status) || absl::IsUnimplemented(status) ||
         absl::IsUnauthenticated(status) || absl::IsPermissionDenied(status);
}

// One thread works, in Run(). Another, in Supervise(), sends the heartbeats and
// takes the signals, so that it can speak up when the first is stuck.
class Daemon final : public Host, private Outlet {
 public:
  Daemon(const WorkerOptions& options, Access access, Route route)
      : options_(options),
        access_(std::move(access)),
        route_(std::move(route)),
        core_(options.name, *this, *this) {}

  absl::Status Run() {
    ABSL_RETURN_IF_ERROR(ServeMetrics());
    ABSL_RETURN_IF_ERROR(NewDevice().status());
    manager_.Ready();
    v1::Hello hello;
    hello.set_protocol_version(kProtocolVersion);
    hello.set_numerics_version(kNumericsVersion);
    hello.set_name(options_.name);
    hello.set_device(device_->Description());
    while (AwaitCoordinator()) {
      hello.set_lineage(core_.lineage());
      ABSL_RETURN_IF_ERROR(ListenForPeers());
      if (peers_) {
        hello.set_address(options_.advertise.empty() ? peers_->address()
                                                     : options_.advertise);
      }
      SetLink(Link::Open(route_.channel(), hello));
      if (!fault_.empty()) SendHeartbeat({});
      activity_.SetAttached(true);
      LOG(INFO) << activity_.Place() << "attached to " << options_.coordinator
                << " with " << hello.device();
      Follow();
      activity_.SetAttached(false);
      if (peers_) peers_->HangUp();
      core_.Halt();
      absl::Status closed = link_->Close();
      if (IsRefusal(closed)) return closed;
      LOG_IF(WARNING, !leaving_)
          << activity_.Place() << "lost the coordinator: " << closed.message();
      absl::SleepFor(kPollInterval);
    }
    return absl::OkStatus();
  }

  void Supervise(const absl::Notification& finished) {
    absl::Time next_heartbeat = SteadyNow();
    absl::Time give_up = absl::InfiniteFuture();
    while (!finished.HasBeenNotified()) {
      const bool signalled = WaitForStopSignal(kPollInterval);
      const absl::Time now = SteadyNow();
      manager_.Alive();
      if ((signalled && leaving_) || now > give_up) {
        LOG(ERROR) << "stopping without handing the work over";
        std::_Exit(1);
      }
      if (signalled) {
        leaving_ = true;
        manager_.Stopping();
        give_up = now + kStopGrace;
      } else if (now < next_heartbeat) {
        continue;
      }
      next_heartbeat = now + kHeartbeatInterval;
      SendHeartbeat(watch_.Look(now));
    }
  }

  std::unique_ptr<Scanner> NewScanner(const v1::PlanOrder& order) override {
    return NewFileScanner(order, Reading(order.upload(), options_.threads),
                          activity_.Place());
  }

  absl::StatusOr<std::unique_ptr<LaneRows>> Load(
      const v1::TrainOrder& order) override {
    const LaneRange held = {order.first_lane(), order.lane_count()};
    LOG(INFO) << activity_.Place() << "reading lanes " << held.first << " to "
              << held.end() - 1;
    FaultPoint("loading");
    ReadOptions reading = Reading(order.upload(), (options_.threads + 1) / 2);
    if (!order.upload().has_encoder())
      return OpenLaneRows(order.job(), order.plan(), held, reading);
    if (!vectors_ || vectors_lineage_ != order.lineage()) {
      vectors_.reset();
      ABSL_ASSIGN_OR_RETURN(
          vectors_,
          VectorCache::Open(reading.storage, options_.threads,
                            options_.cache_bytes, reading.interrupted));
      vectors_lineage_ = order.lineage();
    }
    reading.vectors = vectors_;
    // One reader already keeps every thread busy.
    reading.threads = 1;
    if (held.first == 0)
      reading.progress = [this](double share) { ReportEncoding(share); };
    auto rows = OpenLaneRows(order.job(), order.plan(), held, reading);
    LOG(INFO) << activity_.Place() << "has encoded " << vectors_->encoded()
              << " texts";
    return rows;
  }

  absl::StatusOr<Device*> NewDevice() override {
    device_.reset();
    ABSL_ASSIGN_OR_RETURN(device_,
                          OpenDevice(options_.device, options_.threads));
    return device_.get();
  }

  int64_t memory_limit() const override { return options_.memory_bytes; }
  absl::Time Now() override { return SteadyNow(); }

 private:
  void ToCoordinator(v1::WorkerMessage message) override {
    link_->Send(std::move(message));
  }

  void ToPeer(int place, const std::string& address,
              v1::PeerMessage message) override {
    if (message.has_sum()) FaultPoint("peer-sum", message.sum().round());
    if (peers_) peers_->Send(place, address, std::move(message));
  }

  // For the threads that do not work.
  void WithLink(absl::FunctionRef<void(Link&)> use) {
    const absl::MutexLock lock(link_mutex_);
    if (link_) use(*link_);
  }

  void SendHeartbeat(v1::Heartbeat heartbeat) {
    WithLink([&](Link& link) {
      heartbeat.set_leaving(leaving_);
      heartbeat.set_fault(fault_);
      v1::WorkerMessage message;
      *message.mutable_heartbeat() = std::move(heartbeat);
      link.Send(std::move(message));
    });
  }

  // On a Unix socket, the worker sees what its user does.
  bool beside_user() const { return options_.coordinator.starts_with("unix:"); }

  // Tells a machine that fails any run from one that this run is too much for.
  // Beside its user, a run that fails says more than one that waits.
  void Examine(const v1::Failure& failure) {
    if (!failure.machine() || beside_user()) return;
    suspects_cache_ =
        absl::StrContains(failure.reason(), options_.cache_folder);
    CheckMachine();
  }

  void CheckMachine() {
    const std::string fault((suspects_cache_
                                 ? TryCacheFolder(options_.cache_folder)
                                 : TryDevice(options_.device))
                                .message());
    if (fault == fault_) return;
    LOG(WARNING) << activity_.Place()
                 << (fault.empty() ? "is fit for work again"
                                   : "takes no work for now: " + fault);
    {
      const absl::MutexLock lock(link_mutex_);
      fault_ = fault;
    }
    SendHeartbeat({});
  }

  absl::Status ServeMetrics() {
    if (options_.metrics.empty()) return absl::OkStatus();
    const auto report = [this](MetricList& list) {
      activity_.Report(list);
      list.Add("lockstep_worker_threads", "Threads that it computes on.",
               options_.threads);
    };
    ABSL_ASSIGN_OR_RETURN(
        web_,
        WebServer::Start(
            options_.metrics, route_.metrics_credentials(),
            {[this] { return activity_.attached() && !leaving_; }, report}));
    LOG(INFO) << activity_.Place() << "serving " << web_->url() << "metrics";
    return absl::OkStatus();
  }

  // A worker that cannot listen still works, through the coordinator.
  absl::Status ListenForPeers() {
    if (peers_) return absl::OkStatus();
    Peers::Listeners listeners = {
        .received =
            [this](v1::PeerMessage message) {
              WithLink([&](Link& link) { link.Pass(std::move(message)); });
            },
        .unreachable =
            [this](uint64_t generation, int place) {
              v1::WorkerMessage message;
              message.set_generation(generation);
              message.set_unreachable(place);
              WithLink([&](Link& link) { link.Send(std::move(message)); });
            }};
    const bool asked = !options_.listen.empty();
    const absl::StatusOr<std::string> address =
        asked ? options_.listen : route_.PeerAddress();
    const absl::Status usable =
        address.ok()
            ? CheckExposure(*address, access_.credentials, options_.insecure)
            : address.status();
    auto peers = usable.ok() ? Peers::Listen(*address, route_.credentials(),
                                             std::move(listeners))
                             : usable;
    if (peers.ok()) {
      peers_ = *std::move(peers);
      return absl::OkStatus();
    }
    if (asked) return peers.status();
    LOG(WARNING) << activity_.Place() << "takes no sums from other workers: "
                 << peers.status().message();
    return absl::OkStatus();
  }

  void ReportEncoding(double share) {
    FaultPoint("encoding", ++encoding_reports_);
    v1::WorkerMessage message;
    message.set_generation(core_.generation());
    message.mutable_first_pass()->set_stage("encoding the text");
    message.mutable_first_pass()->set_share(share);
    link_->Send(std::move(message));
  }

  ReadOptions Reading(const v1::Upload& upload, int threads) {
    const auto read_upload = [channel = route_.channel(), file = upload.file()](
                                 int64_t offset, int64_t size) {
      v1::UploadRange range;
      range.set_file(file);
      range.set_offset(offset);
      range.set_size(size);
      return ReadUpload(channel, range);
    };
    return {{options_.cache_folder,
             beside_user() ? "" : " on worker " + options_.name, upload,
             read_upload, access_.roots, options_.cache_bytes},
            options_.cache_bytes,
            std::min(threads, kMostReaders),
            [this] { return Interrupted(); }};
  }

  bool AwaitCoordinator() {
    for (int tries = 1; !leaving_; ++tries) {
      if (route_.Update()) peers_.reset();
      if (AwaitConnection(*route_.channel(), kPollInterval)) return true;
      if (tries % 1200 != 20) continue;
      // Only a call says why the channel does not connect.
      const absl::Status why = ReadUpload(route_.channel(), {}).status();
      LOG_IF(WARNING, absl::IsUnavailable(why))
          << activity_.Place() << "waiting, since no coordinator answers at "
          << options_.coordinator << "; "
          << ConnectionAdvice(why.message(), options_.coordinator,
                              route_.credentials())
          << " (" << why.message() << ")";
    }
    return false;
  }

  void SetLink(std::unique_ptr<Link> link) {
    const absl::MutexLock lock(link_mutex_);
    link_ = std::move(link);
  }

  void Follow() {
    while (!link_->ended()) {
      const absl::Duration idle =
          fault_.empty() ? absl::InfiniteDuration() : kCheckInterval;
      const auto message =
          link_->Receive(core_.HasWork() ? absl::ZeroDuration() : idle);
      if (!message && !fault_.empty()) CheckMachine();
      watch_.Begin();
      if (const Trainer* trainer = core_.trainer(); trainer && !message) {
        FaultPoint(
            trainer->validating() ? "validation-after" : "step",
            trainer->progress().steps() + (trainer->validating() ? 0 : 1));
      }
      const uint64_t generation = core_.generation();
      const auto handle = [this](const auto& each) {
        return core_.Handle(each);
      };
      if (const auto* const order =
              message ? std::get_if<v1::CoordinatorMessage>(&*message)
                      : nullptr)
        activity_.Receive(*order);
      const absl::Time start = SteadyNow();
      Replies replies =
          message ? std::visit(handle, *message) : core_.Work(start);
      activity_.AddBusy(SteadyNow() - start);
      if (const Trainer* trainer = core_.trainer())
        activity_.Reach(trainer->progress().steps(), core_.generation());
      if (peers_ && core_.generation() != generation) peers_->HangUp();
      watch_.End();
      if (core_.lineage() != vectors_lineage_) vectors_.reset();
      for (v1::WorkerMessage& reply : replies) {
        activity_.Send(reply);
        // First, so that the run loses a worker and does not fail.
        if (reply.has_failure()) Examine(reply.failure());
        link_->Send(std::move(reply));
      }
    }
  }

  bool Interrupted() {
    watch_.Begin();
    return link_->HasHalt() || link_->ended();
  }

  const WorkerOptions options_;
  const Access access_;
  Route route_;
  Activity activity_{options_.name};
  ServiceManager manager_;
  std::unique_ptr<Device> device_;
  Core core_;
  WorkWatch watch_;
  std::shared_ptr<VectorCache> vectors_;
  uint64_t vectors_lineage_ = 0;
  int64_t encoding_reports_ = 0;
  std::atomic<bool> leaving_ = false;
  bool suspects_cache_ = false;
  // Only the working thread changes the two that it guards, and so reads them
  // without the lock.
  absl::Mutex link_mutex_;
  std::unique_ptr<Link> link_;
  std::string fault_;
  // Last, because their callbacks use the others.
  std::unique_ptr<Peers> peers_;
  std::unique_ptr<WebServer> web_;
};

}  // namespace

absl::Status Serve(const WorkerOptions& options) {
  ABSL_ASSIGN_OR_RETURN(Access access, Access::Of(options));
  ABSL_ASSIGN_OR_RETURN(Route route,
                        Route::Choose(options, access.credentials));
  Daemon daemon(options, std::move(access), std::move(route));
  absl::Notification finished;
  std::thread supervisor([&] { daemon.Supervise(finished); });
  absl::Status status = daemon.Run();
  finished.Notify();
  supervisor.join();
  return status;
}

}  // namespace lockstep::worker
