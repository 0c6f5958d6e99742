#include "client/commands/shared_flags.h"

#include <utility>

namespace lockstep::client {
namespace {

constexpr char kAnyLocalPort[] = "127.0.0.1:0";

void AddThreadsFlag(CLI::App& command, int& threads, const std::string& help) {
  command.add_option("--threads", threads, help)->check(CLI::Range(1, 1024));
}

void AddConnectFlags(CLI::App& command, ConnectOptions& options) {
  CLI::Option* const state =
      command
          .add_option("--state", options.state,
                      "A local state folder (default: .lockstep)")
          ->type_name("DIR");
  state->excludes(AddCoordinatorFlags(command, options));
}

}  // namespace

void AddQueryFlags(CLI::App& command, QueryOptions& options) {
  AddConnectFlags(command, options.connect);
  AddJsonFlag(command, options.json);
}

void AddRunFlags(CLI::App& command, RunOptions& options,
                 const std::string& run_help) {
  command.add_option("RUN", options.run, run_help)->required();
  AddConnectFlags(command, options.connect);
  AddJsonFlag(command, options.json);
}

void AddScoringFlags(CLI::App& command, ScoringOptions& options) {
  command.add_option("MODEL", options.model, "The model file")->required();
  command
      .add_option("DATA", options.data,
                  "Data files, folders, globs or Delta tables")
      ->required();
  AddSetFlag(command, options.overrides,
             "Change a key under data.csv, or data.image.on_error");
  AddThreadsFlag(command, options.threads,
                 "Threads to compute on (default: all cores)");
}

void AddJobFlags(CLI::App& command, SubmissionOptions& options) {
  command.add_option("JOB", options.job, "The job's YAML file");
  command
      .add_option("--resume-from", options.resume_from,
                  "Go on from a file that `fetch --checkpoint` wrote; JOB is "
                  "then optional")
      ->type_name("FILE");
  AddSetFlag(command, options.overrides, "Change a key of the job");
}

CLI::Option* AddCoordinatorFlags(CLI::App& command, ConnectOptions& options) {
  AddCredentialsOption(command, options.credentials);
  return command
      .add_option("--coordinator", options.coordinator,
                  "The cluster (default: $LOCKSTEP_COORDINATOR)")
      ->type_name("HOST:PORT");
}

void AddLocalClusterFlags(CLI::App& command, LocalClusterOptions& options) {
  command
      .add_option("--workers", options.workers, "Worker processes (default: 1)")
      ->check(CLI::Range(1, 1024));
  AddThreadsFlag(command, options.threads,
                 "Threads for each worker (default: its share of the cores)");
  command.add_option("--device", options.device, "cpu, cuda or cuda:N")
      ->capture_default_str();
  AddReduceOption(command, options.reduce);
  command
      .add_option(
          "--dashboard", options.dashboard,
          "Serve the dashboard, by default on a free port of this machine")
      ->type_name("[HOST:PORT]")
      ->expected(0, 1)
      ->default_str(kAnyLocalPort);
  AddMirrorOption(command, options.mirror);
}

std::string TakeWordAfterDashboard(LocalClusterOptions& options) {
  const bool is_word = !options.dashboard.empty() &&
                       options.dashboard.find(':') == std::string::npos;
  return is_word ? std::exchange(options.dashboard, kAnyLocalPort) : "";
}

void AddJsonFlag(CLI::App& command, bool& json) {
  command.add_flag("--json", json, "Print the result as one JSON object");
}

void AddSetFlag(CLI::App& command, std::vector<std::string>& overrides,
                const std::string& help) {
  // With extra arguments allowed, CLI11 would take the words that follow too,
  // and would split a value such as [a,b].
  command.add_option("--set", overrides, help)
      ->type_name("KEY.PATH=VALUE")
      ->allow_extra_args(false);
}

CLI::Option* AddOutputFlag(CLI::App& command, std::string& path,
                           const std::string& help) {
  return command.add_option("-o,--output", path, help)->type_name("FILE");
}

void AddStateFlag(CLI::App& command, std::string& folder) {
  command
      .add_option("--state", folder,
                  "The folder that records runs (default: .lockstep)")
      ->type_name("DIR");
}

void AddTensorBoardFlag(CLI::App& command, std::string& folder) {
  command
      .add_option("--tensorboard", folder,
                  "Follow the run, and write its epochs here for TensorBoard")
      ->type_name("DIR");
}

void AddWaitFlags(CLI::App& command, bool& wait, std::string& output) {
  command.add_flag("--wait", wait, "Show progress until the run ends");
  AddOutputFlag(command, output, "Wait, and then write the model to this file");
}

void AddPredictionColumnFlag(CLI::App& command, std::string& name) {
  command
      .add_option("--prediction-column", name, "What to call the prediction")
      ->check([](const std::string& given) {
        return given.empty() ? "is empty; give a name" : "";
      })
      ->type_name("NAME")
      ->capture_default_str();
}

}  // namespace lockstep::client
