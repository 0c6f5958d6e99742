#include "coordinator/server/serve.h"

#include <atomic>
#include <chrono>
#include <filesystem>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "common/base/random_id.h"
#include "common/files/durable_file.h"
#include "common/files/file_lock.h"
#include "common/os/fault_point.h"
#include "common/os/program.h"
#include "common/os/signals.h"
#include "common/os/systemd_notifier.h"
#include "common/rpc/local_credentials.h"
#include "common/rpc/port_record.h"
#include "common/rpc/state_folder.h"
#include "coordinator/server/dashboard.h"
#include "coordinator/server/services.h"
#include "glog/logging.h"
#include "grpcpp/ext/proto_server_reflection_plugin.h"
#include "grpcpp/health_check_service_interface.h"
#include "grpcpp/impl/service_type.h"
#include "grpcpp/server.h"
#include "proto/health.pb.h"

namespace lockstep::coordinator {
namespace {

// Keeps the core's clock going. After a stop signal, runs get a while to save
// their state; a second signal cuts that short.
void RunUntilStopped(Daemon& daemon, SystemdNotifier& manager,
                     absl::FunctionRef<void()> stopping) {
  constexpr absl::Duration kTick = absl::Milliseconds(50);
  const auto tick = [&] {
    daemon.Tick();
    manager.Alive();
  };
  manager.Ready();
  while (!WaitForStopSignal(kTick)) tick();
  manager.Stopping();
  stopping();
  daemon.core().Tell([](Core& core) {
    core.Drain();
    return Effects();
  });
  const absl::Time deadline = absl::Now() + kStopGrace;
  while (!daemon.core().WaitUntil(&Core::IsAtRest, kTick) &&
         absl::Now() < deadline && !WaitForStopSignal(absl::ZeroDuration()))
    tick();
}

// Waits for as long as the copying goes well, or until another stop signal.
absl::Status FinishMirror(MirrorThread& mirror, SystemdNotifier& manager) {
  std::optional<absl::Status> finished;
  for (int turn = 1; !(finished = mirror.Finish(absl::Milliseconds(100)));
       ++turn) {
    LOG_IF(INFO, turn == 10) << "waiting for the mirror to catch up";
    manager.Alive();
    if (!WaitForStopSignal(absl::ZeroDuration())) continue;
    // Its thread may be stuck in the store, so there is no waiting for that.
    EndProgram(ExitCode(absl::AbortedError(
        "the mirror may lack the latest changes, so keep the state folder")));
  }
  return *finished;
}

// Writes the files by which programs on this machine find the coordinator.
absl::Status Announce(const std::string& state, std::string address,
                      const WebServer* web) {
  LOG(INFO) << "listening on " << address << " with state in " << state;
  if (web) {
    LOG(INFO) << "the dashboard is at " << web->url();
    ABSL_RETURN_IF_ERROR(WriteDurably(DashboardFile(state), web->url() + "\n"));
  }
  // A client needs a name that the certificate covers, not a wildcard address.
  if (address.starts_with("0.0.0.0:") || address.starts_with("[::]:"))
    address.replace(0, address.rfind(':'), "localhost");
  return WriteDurably(AddressFile(state), address + "\n");
}

// What each port asks of its callers.
struct Guards {
  Credentials grpc;
  Credentials web;
};

absl::StatusOr<Guards> ChooseGuards(const ServeOptions& options) {
  ABSL_ASSIGN_OR_RETURN(
      const Credentials given,
      Credentials::Load(options.credentials_folder, Role::kCoordinator));
  ABSL_RETURN_IF_ERROR(CheckExposure(options.listen, given, options.insecure));
  const bool has_web = !options.dashboard.empty();
  if (has_web) {
    ABSL_RETURN_IF_ERROR(CheckWebAddress(options.dashboard));
    ABSL_RETURN_IF_ERROR(
        CheckExposure(options.dashboard, given, options.insecure));
  }
  if (given.secured() || options.insecure) return Guards{given, given};

  Guards guards;
  if (!options.listen.starts_with("unix:")) {
    ABSL_ASSIGN_OR_RETURN(guards.grpc, LocalCredentials(Role::kCoordinator));
    guards.web.metrics_token = guards.grpc.metrics_token;
  } else if (has_web) {
    // Only a metrics scraper needs these credentials, so `lockstep train` goes
    // on if they cannot be had.
    if (const auto local = LocalCredentials(Role::kCoordinator); local.ok())
      guards.web.metrics_token = local->metrics_token;
  }
  // A browser trusts no local certificate, so an open tab sends its token to
  // whoever has the port next. The token therefore lasts for this process only.
  guards.web.client_token = RandomId();
  if (has_web) MakeLogPrivate();
  return guards;
}

}  // namespace

absl::Status Serve(const ServeOptions& options) {
  SystemdNotifier manager;
  ABSL_ASSIGN_OR_RETURN(const Guards guards, ChooseGuards(options));
  const Credentials& credentials = guards.grpc;
  // This is written before listening, so that the user's commands distrust the
  // port even if this start fails because someone else has it.
  if (credentials.local())
    ABSL_RETURN_IF_ERROR(PortRecord::Write(options.listen, credentials));

  // The probes answer while the journal is read, which may take long.
  std::unique_ptr<Daemon> daemon;
  std::atomic<bool> opened = false;
  std::atomic<bool> ready = false;
  std::unique_ptr<WebServer> web;
  if (!options.dashboard.empty()) {
    ABSL_ASSIGN_OR_RETURN(
        web, WebServer::Start(
                 options.dashboard, guards.web,
                 {.ready = [&] { return ready.load(); },
                  .metrics = [&](MetricList& list) { daemon->Report(list); },
                  .page =
                      [&](const std::string& path) {
                        return DashboardPage(*daemon, path);
                      },
                  .started = [&] { return opened.load(); }}));
  }
  ABSL_RETURN_IF_ERROR(PrepareStateFolder(options.state));
  FaultPoint("opening");
  ABSL_ASSIGN_OR_RETURN(
      daemon, Daemon::Open(options.state, options.mirror, options.core));
  opened = true;

  const auto runs = NewRunsService(*daemon, options.max_upload_bytes);
  const auto workers = NewWorkersService(*daemon);
  grpc::EnableDefaultHealthCheckService(true);
  google::protobuf::LinkMessageReflection<
      grpc::health::v1::HealthCheckRequest>();
  grpc::reflection::InitProtoReflectionServerBuilderPlugin();
  std::string address = options.listen;
  ABSL_ASSIGN_OR_RETURN(
      const auto server,
      StartServer(address, credentials, {runs.get(), workers.get()}));
  server->GetHealthCheckService()->SetServingStatus("lockstep.v1.Runs", true);
  const std::unique_ptr<FileLock> declared_open =
      credentials.secured() ? nullptr : DeclareInsecure(address);
  absl::Status status;
  // Only now is a free port's number known.
  if (credentials.local()) status = PortRecord::Write(address, credentials);
  ready = true;

  if (status.ok()) status = Announce(options.state, address, web.get());
  if (status.ok()) {
    RunUntilStopped(*daemon, manager, [&] {
      ready = false;
      server->GetHealthCheckService()->Shutdown();
    });
  }
  std::error_code ignored;
  std::filesystem::remove(AddressFile(options.state), ignored);
  std::filesystem::remove(DashboardFile(options.state), ignored);
  // Long enough for a reply that is ready to go out.
  server->Shutdown(std::chrono::system_clock::now() +
                   std::chrono::milliseconds(200));
  if (MirrorThread* const mirror = daemon->mirror())
    status.Update(FinishMirror(*mirror, manager));
  return status;
}

}  // namespace lockstep::coordinator
