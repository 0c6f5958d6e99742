#include <chrono>
#include <csignal>
#include <filesystem>
#include <random>
#include <string>

#include "CLI/CLI.hpp"
#include "absl/status/status_macros.h"
#include "absl/time/clock.h"
#include "common/os/files.h"
#include "common/os/program.h"
#include "common/os/signals.h"
#include "common/rpc/address_file.h"
#include "common/rpc/transport.h"
#include "common/text/messages.h"
#include "coordinator/services.h"
#include "glog/logging.h"
#include "grpcpp/ext/proto_server_reflection_plugin.h"
#include "grpcpp/health_check_service_interface.h"
#include "grpcpp/impl/service_type.h"
#include "grpcpp/server.h"
#include "grpcpp/server_builder.h"

namespace lockstep::coordinator {
namespace {

struct Flags {
  std::string listen = kDefaultAddress;
  std::string state;
  bool insecure = false;
  bool all_workers = false;
  std::string reduce = "auto";
  int64_t max_upload_bytes = int64_t{2} << 30;
  double stall_seconds = absl::ToDoubleSeconds(CoreOptions().stall_limit);
};

// Keeps the core's clock going. After a stop signal, runs get a while to save
// their state; a second signal cuts that short.
void RunUntilStopped(Daemon& daemon,
                     grpc::HealthCheckServiceInterface& health) {
  constexpr absl::Duration kTick = absl::Milliseconds(50);
  const auto tick = [&] {
    daemon.Tell([](Core& core) { return core.Tick(absl::Now()); });
  };
  while (!WaitForStopSignal(kTick)) tick();
  health.Shutdown();
  daemon.Tell([](Core& core) {
    core.Drain();
    return Effects();
  });
  const absl::Time deadline = absl::Now() + kStopGrace;
  while (!daemon.WaitUntil(&Core::IsAtRest, kTick) && absl::Now() < deadline &&
         !WaitForStopSignal(absl::ZeroDuration()))
    tick();
}

absl::Status Serve(const Flags& flags) {
  ABSL_RETURN_IF_ERROR(CheckAddress(flags.listen));
  if (!IsLocalAddress(flags.listen) && !flags.insecure) {
    return BadInput(
        "on %s anyone who can reach this machine could run jobs and read the "
        "workers' files; add --insecure if you "
        "trust the whole network",
        flags.listen);
  }
  ABSL_ASSIGN_OR_RETURN(
      const auto daemon,
      Daemon::Open(
          flags.state,
          {.process_id = std::random_device()(),
           .stall_limit = absl::Seconds(flags.stall_seconds),
           .all_workers = flags.all_workers,
           .reduce = flags.reduce == "auto"      ? Reduce::kAuto
                     : flags.reduce == "workers" ? Reduce::kWorkers
                                                 : Reduce::kCoordinator}));
  const auto runs = NewRunsService(*daemon, flags.max_upload_bytes);
  const auto workers = NewWorkersService(*daemon);
  grpc::EnableDefaultHealthCheckService(true);
  grpc::reflection::InitProtoReflectionServerBuilderPlugin();
  std::string address = flags.listen;
  ABSL_ASSIGN_OR_RETURN(const auto server,
                        StartServer(address, {runs.get(), workers.get()}));
  grpc::HealthCheckServiceInterface& health = *server->GetHealthCheckService();
  health.SetServingStatus("lockstep.v1.Runs", true);
  absl::Status status = WriteDurably(AddressFile(flags.state), address + "\n");
  LOG(INFO) << "listening on " << address << " with state in " << flags.state;
  if (status.ok()) RunUntilStopped(*daemon, health);
  std::error_code ignored;
  std::filesystem::remove(AddressFile(flags.state), ignored);
  // Long enough for a reply that is ready to go out.
  server->Shutdown(std::chrono::system_clock::now() +
                   std::chrono::milliseconds(200));
  return status;
}

}  // namespace
}  // namespace lockstep::coordinator

int main(int argc, char** argv) {
  lockstep::HoldStopSignals();
  // A file size limit is then an error like a full disk, which pauses a run.
  std::signal(SIGXFSZ, SIG_IGN);
  lockstep::coordinator::Flags flags;
  CLI::App app(
      "Queues runs, deals their lanes to workers and keeps the results.",
      "lockstep-coordinator");
  app.add_option("--listen", flags.listen, "Where to listen")
      ->type_name("HOST:PORT")
      ->capture_default_str();
  app.add_option("--state", flags.state, "The folder for runs and checkpoints")
      ->type_name("DIR")
      ->required();
  app.add_flag("--insecure", flags.insecure,
               "Allow an address that other machines can reach");
  app.add_option(
         "--stall-seconds", flags.stall_seconds,
         "Take the lanes from a worker whose work uses no CPU for this long")
      ->check(CLI::Range(2, 86400))
      ->capture_default_str();
  app.add_option(
         "--max-upload", flags.max_upload_bytes,
         "The most data that one `submit --upload` may bring (default: 2GiB)")
      ->transform(CLI::AsSizeValue(/*kb_is_1000=*/false));
  app.add_flag("--all-workers", flags.all_workers,
               "Leave no worker spare, even where fewer are faster");
  lockstep::AddReduceOption(app, flags.reduce);
  lockstep::AddParentOption(app);
  if (const auto code = lockstep::StartProgram(app, argc, argv)) return *code;
  return lockstep::ExitCode(lockstep::coordinator::Serve(flags));
}
