// lockstep-worker: parses the flags, and hands over to daemon/daemon.h.
#include <unistd.h>

#include <array>
#include <csignal>
#include <string>

#include "CLI/CLI.hpp"
#include "absl/strings/str_cat.h"
#include "common/data/storage/any_path.h"
#include "common/kernels/cpu/cpu_device.h"
#include "common/os/program.h"
#include "common/os/signals.h"
#include "worker/daemon/daemon.h"

namespace {

std::string DefaultName() {
  std::array<char, 256> host = {};
  gethostname(host.data(), host.size() - 1);
  return absl::StrCat(host.data(), "-", getpid());
}

}  // namespace

int main(int argc, char** argv) {
  lockstep::HoldStopSignals();
  // Under a limit on the size of files, it does without shared memory.
  std::signal(SIGXFSZ, SIG_IGN);
  lockstep::MakeNewFilesPrivate();
  lockstep::worker::WorkerOptions options = {.name = DefaultName()};
  std::string target = lockstep::CpuTargets().front();

  CLI::App app("Reads data and trains the lanes that a coordinator deals it.",
               "lockstep-worker");
  app.add_option("--coordinator", options.network.coordinator,
                 "The coordinator to work for")
      ->type_name("HOST:PORT")
      ->envname("LOCKSTEP_COORDINATOR")
      ->required();
  app.add_option(
         "--threads", options.threads,
         "Threads to compute on (default: all cores, within any CPU limit)")
      ->check(CLI::Range(1, 1024));
  app.add_option("--device", options.device, "cpu, cuda or cuda:N")
      ->capture_default_str();
  app.add_option(
      "--name", options.name,
      "What reports call this worker (default: host and process id)");
  app.add_option("--cpu-target", target,
                 "The instruction set to use; each gives the same bits")
      ->check(CLI::IsMember(lockstep::CpuTargets()))
      ->capture_default_str();
  app.add_option(
         "--cache-dir", options.cache_folder,
         "Where decoded rows of large data wait (default: $TMPDIR or /var/tmp)")
      ->type_name("DIR");
  app.add_option("--cache-size", options.cache_bytes,
                 "How much of them to keep for later passes (default: 8GiB)")
      ->transform(CLI::AsSizeValue(/*kb_is_1000=*/false));
  CLI::Option* const listen =
      app.add_option(
             "--listen", options.network.listen,
             "Where to listen for other workers (default: a free port, on "
             "the interface that leads to the coordinator)")
          ->type_name("HOST:PORT");
  app.add_option("--advertise", options.network.advertise,
                 "Where other workers reach that, if it is elsewhere")
      ->type_name("HOST:PORT")
      ->needs(listen);
  app.add_flag("!--no-shared-memory", options.network.share_memory,
               "Send sums over the network even to workers on this host");
  app.add_option("--metrics", options.network.metrics,
                 "Where to serve Prometheus's metrics and the probes")
      ->type_name("HOST:PORT");
  lockstep::AddCredentialsOption(app, options.credentials_folder);
  app.add_flag("--insecure", options.network.insecure,
               "Without credentials, work for anyone's coordinator, and listen "
               "where other machines can reach it");
  app.add_option("--data-root", options.data_roots,
                 "Read only under these folders and s3:// prefixes (default: "
                 "anywhere or, with credentials, nowhere)")
      ->type_name("DIR");
  app.add_option("--max-memory", options.memory_bytes,
                 "Take rows in chunks to stay within this, and refuse a job "
                 "that needs more (default: all, within any limit)")
      ->transform(CLI::AsSizeValue(/*kb_is_1000=*/false));
  app.add_option("--memory-shares", options.memory_shares,
                 "Choose those chunks as one of this many workers that share "
                 "that memory")
      ->check(CLI::Range(1, 1 << 20))
      ->capture_default_str();
  lockstep::AddExamples(app, {"lockstep-worker --coordinator 127.0.0.1:7070",
                              "lockstep-worker --coordinator head:7070 "
                              "--credentials keys --data-root /data"});
  lockstep::AddParentOption(app);
  if (const auto code = lockstep::StartProgram(app, argc, argv)) return *code;

  absl::Status status = lockstep::UseCpuTarget(target);
  if (status.ok()) status = lockstep::worker::Serve(options);
  lockstep::CloseStores();
  lockstep::EndProgram(lockstep::ExitCode(status));
}
