// The command line of lockstep-coordinator. core/core.h is where its logic
// starts.
#include <csignal>
#include <iostream>
#include <map>
#include <random>
#include <string>

#include "CLI/CLI.hpp"
#include "common/os/program.h"
#include "common/os/signals.h"
#include "coordinator/server/serve.h"
#include "coordinator/store/rebuild.h"

int main(int argc, char** argv) {
  using lockstep::coordinator::Reduce;
  lockstep::HoldStopSignals();
  lockstep::MakeNewFilesPrivate();
  // A file size limit is then an error like a full disk, which pauses a run.
  std::signal(SIGXFSZ, SIG_IGN);
  lockstep::coordinator::ServeOptions options = {
      .core = {.process_id = std::random_device()()}};
  std::string reduce = "auto";

  CLI::App app(
      "Queues runs, deals their lanes to workers and keeps the results.",
      "lockstep-coordinator");
  app.add_option("--listen", options.listen, "Where to listen")
      ->type_name("HOST:PORT")
      ->capture_default_str();
  app.add_option("--state", options.state,
                 "The folder for runs and checkpoints")
      ->type_name("DIR")
      ->required();
  app.add_option(
         "--dashboard", options.dashboard,
         "Where to serve the dashboard, Prometheus's metrics and the probes")
      ->type_name("HOST:PORT");
  lockstep::AddMirrorOption(app, options.mirror);
  lockstep::AddCredentialsOption(app, options.credentials_folder);
  app.add_flag(
      "--insecure", options.insecure,
      "Without credentials, let in anyone, from any machine that can reach it");
  app.add_option_function<double>(
         "--stall-seconds",
         [&](double seconds) {
           options.core.stall_limit = absl::Seconds(seconds);
         },
         "Take the lanes from a worker whose work uses no CPU for this long "
         "(default: 60)")
      ->check(CLI::Range(2, 86400));
  app.add_option(
         "--max-upload", options.max_upload_bytes,
         "The most data that one `submit --upload` may bring (default: 2GiB)")
      ->transform(CLI::AsSizeValue(/*kb_is_1000=*/false));
  app.add_option("--max-queued", options.core.max_queued,
                 "The most runs that may be under way or queued")
      ->check(CLI::PositiveNumber)
      ->capture_default_str();
  app.add_option_function<double>(
         "--expire-days",
         [&](double days) { options.core.expiry = absl::Hours(24 * days); },
         "Delete a run, with its model, this long after it has ended (default: "
         "never)")
      ->check(CLI::PositiveNumber);
  app.add_flag("--all-workers", options.core.all_workers,
               "Leave no worker spare, even where fewer are faster");
  const CLI::Option* const rebuild = app.add_flag(
      "--rebuild",
      "Make a new journal from the folder's checkpoints, and exit");
  lockstep::AddReduceOption(app, reduce);
  lockstep::AddParentOption(app);
  lockstep::AddExamples(
      app, {"lockstep-coordinator --state runs --dashboard 127.0.0.1:7071",
            "lockstep-coordinator --state runs --listen 0.0.0.0:7070 "
            "--credentials keys"});
  if (const auto code = lockstep::StartProgram(app, argc, argv)) return *code;
  if (*rebuild) {
    lockstep::EndProgram(lockstep::ExitCode(
        lockstep::coordinator::RebuildJournal(options.state, std::cerr)));
  }

  const std::map<std::string, Reduce> routes = {
      {"auto", Reduce::kAuto},
      {"coordinator", Reduce::kCoordinator},
      {"workers", Reduce::kWorkers}};
  options.core.reduce = routes.at(reduce);
  lockstep::EndProgram(
      lockstep::ExitCode(lockstep::coordinator::Serve(options)));
}
