#include "coordinator/serve.h"

#include <atomic>
#include <chrono>
#include <filesystem>

#include "absl/status/status_macros.h"
#include "absl/time/clock.h"
#include "common/os/files.h"
#include "common/os/service_manager.h"
#include "common/os/signals.h"
#include "common/rpc/state_files.h"
#include "coordinator/dashboard.h"
#include "coordinator/services.h"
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
void RunUntilStopped(Daemon& daemon, absl::FunctionRef<void()> stopping) {
  constexpr absl::Duration kTick = absl::Milliseconds(50);
  ServiceManager manager;
  const auto tick = [&] {
    daemon.Tell([](Core& core) { return core.Tick(absl::Now()); });
    manager.Alive();
  };
  manager.Ready();
  while (!WaitForStopSignal(kTick)) tick();
  manager.Stopping();
  stopping();
  daemon.Tell([](Core& core) {
    core.Drain();
    return Effects();
  });
  const absl::Time deadline = absl::Now() + kStopGrace;
  while (!daemon.WaitUntil(&Core::IsAtRest, kTick) && absl::Now() < deadline &&
         !WaitForStopSignal(absl::ZeroDuration()))
    tick();
}

// Writes the files by which programs on this machine find the coordinator.
absl::Status Announce(const std::string& state, std::string address,
                      const WebServer* web) {
  LOG(INFO) << "listening on " << address << " with state in " << state;
  if (web) {
    LOG(INFO) << "the dashboard is at " << web->url();
    ABSL_RETURN_IF_ERROR(WriteDurably(DashboardFile(state), web->url() + "\n"));
  }
  // A certificate cannot be for all addresses.
  if (address.starts_with("0.0.0.0:") || address.starts_with("[::]:"))
    address.replace(0, address.rfind(':'), "localhost");
  return WriteDurably(AddressFile(state), address + "\n");
}

}  // namespace

absl::Status Serve(const ServeOptions& options) {
  ABSL_ASSIGN_OR_RETURN(
      const Credentials credentials,
      Credentials::Load(options.credentials_folder, Role::kCoordinator));
  ABSL_RETURN_IF_ERROR(
      CheckExposure(options.listen, credentials, options.insecure));
  if (!options.dashboard.empty()) {
    ABSL_RETURN_IF_ERROR(
        CheckExposure(options.dashboard, credentials, options.insecure));
  }
  ABSL_ASSIGN_OR_RETURN(const auto daemon,
                        Daemon::Open(options.state, options.core));

  std::atomic<bool> ready = false;
  std::unique_ptr<WebServer> web;
  if (!options.dashboard.empty()) {
    ABSL_ASSIGN_OR_RETURN(
        web, WebServer::Start(
                 options.dashboard, credentials,
                 {.ready = [&] { return ready.load(); },
                  .metrics = [&](MetricList& list) { daemon->Report(list); },
                  .page =
                      [&](const std::string& path) {
                        return DashboardPage(*daemon, path);
                      }}));
  }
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
  ready = true;

  absl::Status status = Announce(options.state, address, web.get());
  if (status.ok()) {
    RunUntilStopped(*daemon, [&] {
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
  return status;
}

}  // namespace lockstep::coordinator
