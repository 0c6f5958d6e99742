#include <algorithm>
#include <functional>
#include <iostream>
#include <string>
#include <utility>
#include <vector>

#include "CLI/CLI.hpp"
#include "client/commands/commands.h"
#include "client/commands/completion.h"
#include "client/commands/examples.h"
#include "common/base/messages.h"
#include "common/data/storage/s3_files.h"
#include "common/os/program.h"

namespace lockstep::client {
namespace {

constexpr char kAnyLocalPort[] = "127.0.0.1:0";

class CommandLine {
 public:
  CommandLine() {
    app_.require_subcommand(0, 1);
    AddJobCommands();
    AddModelCommands();
    AddAdminCommands();
    AddSetUpCommands();
    AddAllExamples(app_);
  }

  int Run(int argc, char** argv) {
    std::vector<std::string> names;
    for (const CLI::App* command : app_.get_subcommands(nullptr))
      names.push_back(command->get_name());
    if (argc > 1 && argv[1][0] != '-' &&
        std::ranges::count(names, argv[1]) == 0) {
      return ExitCode(
          BadInput("there is no command %s; %s`lockstep --help` lists them",
                   Quoted(argv[1]), Suggestion(argv[1], names)));
    }
    if (const auto code = StartProgram(app_, argc, argv)) return *code;
    if (!chosen_) {
      std::cerr << app_.help();
      return 2;
    }
    // The option's value is optional, so it takes a job's file that follows it.
    if (!arguments_.dashboard.empty() && arguments_.job.empty() &&
        arguments_.dashboard.find(':') == std::string::npos)
      arguments_.job = std::exchange(arguments_.dashboard, kAnyLocalPort);
    const absl::Status status = chosen_(arguments_);
    CloseS3();
    return ExitCode(status.ok() && !std::cout.flush()
                        ? absl::InternalError("cannot write to standard output")
                        : status);
  }

 private:
  using Command = std::function<absl::Status(const Arguments&)>;

  CLI::App& Add(const std::string& name, const std::string& summary,
                const Command& command) {
    return *app_.add_subcommand(name, summary)->callback([this, command] {
      chosen_ = command;
    });
  }

  void AddJson(CLI::App& command) {
    command.add_flag("--json", arguments_.json,
                     "Print the result as one JSON object");
  }

  void AddOverrides(CLI::App& command, const std::string& summary) {
    // Without a size, CLI11 would take the words that follow, and split [a,b].
    command.add_option("--set", arguments_.overrides, summary)
        ->type_name("KEY.PATH=VALUE")
        ->allow_extra_args(false);
  }

  CLI::Option* AddOutput(CLI::App& command, const std::string& summary) {
    return command.add_option("-o,--output", arguments_.output, summary)
        ->type_name("FILE");
  }

  void AddThreads(CLI::App& command, const std::string& summary) {
    command.add_option("--threads", arguments_.threads, summary)
        ->check(CLI::Range(1, 1024));
  }

  void AddTensorBoard(CLI::App& command) {
    command
        .add_option("--tensorboard", arguments_.tensorboard,
                    "Follow the run, and write its epochs here for TensorBoard")
        ->type_name("DIR");
  }

  CLI::Option* AddCoordinator(CLI::App& command) {
    AddCredentialsOption(command, arguments_.credentials);
    return command
        .add_option("--coordinator", arguments_.coordinator,
                    "The cluster (default: $LOCKSTEP_COORDINATOR)")
        ->type_name("HOST:PORT");
  }

  CLI::App& AddJobCommand(const std::string& name, const std::string& summary,
                          const Command& run) {
    CLI::App& command = Add(name, summary, run);
    command.add_option("JOB", arguments_.job, "The job's YAML file")
        ->required(name == "check");
    if (name != "check") {
      command
          .add_option("--resume-from", arguments_.resume_from,
                      "Go on from a file that `fetch --checkpoint` wrote; JOB "
                      "is then optional")
          ->type_name("FILE");
    }
    AddOverrides(command, "Change a key of the job");
    AddJson(command);
    return command;
  }

  void AddLocalWorkers(CLI::App& command) {
    command
        .add_option("--workers", arguments_.workers,
                    "Worker processes (default: 1)")
        ->check(CLI::Range(1, 1024));
    AddThreads(command,
               "Threads for each worker (default: its share of the cores)");
    command.add_option("--device", arguments_.device, "cpu, cuda or cuda:N")
        ->capture_default_str();
    AddReduceOption(command, arguments_.reduce);
    command
        .add_option(
            "--dashboard", arguments_.dashboard,
            "Serve the dashboard, by default on a free port of this machine")
        ->type_name("[HOST:PORT]")
        ->expected(0, 1)
        ->default_str(kAnyLocalPort);
  }

  void AddStateFolder(CLI::App& command) {
    command
        .add_option("--state", arguments_.state,
                    "The folder that records runs (default: .lockstep)")
        ->type_name("DIR");
  }

  void AddPredictionColumn(CLI::App& command) {
    command
        .add_option("--prediction-column", arguments_.column,
                    "What to call the prediction")
        ->check([](const std::string& name) {
          return name.empty() ? "is empty; give a name" : "";
        })
        ->type_name("NAME")
        ->capture_default_str();
  }

  void AddJobCommands() {
    CLI::App& train = AddJobCommand(
        "train", "Train a job on this machine and write its model", Train);
    AddLocalWorkers(train);
    AddTensorBoard(train);
    train.add_flag("--fresh", arguments_.fresh,
                   "Start a new run, even if an earlier one could go on");
    AddStateFolder(train);
    AddOutput(train,
              "The model file (default: the job's name with .safetensors)");

    AddJobCommand("check",
                  "Show how a job's columns, shapes and weights are understood",
                  Check)
        .add_option("--show-rows", arguments_.show_rows,
                    "Also show the first rows as the network gets them")
        ->type_name("N")
        ->check(CLI::Range(1, 100'000));

    CLI::App& submit =
        AddJobCommand("submit", "Send a job to a cluster", Submit);
    AddCoordinator(submit);
    AddTensorBoard(submit);
    submit.add_flag(
        "--upload", arguments_.upload,
        "Send the data files too, for workers that cannot see them");
    submit.add_flag("--wait", arguments_.wait,
                    "Show progress until the run ends");
    AddOutput(submit, "Wait, and then write the model to this file");

    CLI::App& cluster = Add(
        "cluster",
        "Keep a cluster going on this machine, and print its address", Cluster);
    AddLocalWorkers(cluster);
    AddStateFolder(cluster);
    cluster.add_flag("--until-eof", arguments_.until_eof,
                     "Also stop when standard input ends");
  }

  CLI::App& AddModelCommand(const std::string& name, const std::string& summary,
                            const Command& run) {
    CLI::App& command = Add(name, summary, run);
    command.add_option("MODEL", arguments_.model, "The model file")->required();
    command
        .add_option("DATA", arguments_.data,
                    "CSV or Parquet files, folders or globs")
        ->required();
    AddOverrides(command, "Change a key under data.csv");
    AddThreads(command, "Threads to compute on (default: all cores)");
    return command;
  }

  void AddModelCommands() {
    CLI::App& predict = AddModelCommand(
        "predict", "Write the input's columns and a prediction for each row",
        Predict);
    AddOutput(predict, "A CSV or .parquet file (default: CSV on stdout)");
    AddPredictionColumn(predict);
    CLI::Option* const keep =
        predict
            .add_option("--keep", arguments_.keep,
                        "The input columns to carry over (default: all)")
            ->type_name("COLUMN,...")
            ->allow_extra_args(false);
    predict
        .add_flag("--keep-none", arguments_.keep_none,
                  "Carry over no input column")
        ->excludes(keep);
    predict.add_flag(
        "--encoded", arguments_.encoded,
        "Add a Parquet column with each row as the network gets it");
    predict.add_flag("--probabilities", arguments_.probabilities,
                     "Add a column for each class's probability");
    predict
        .add_flag("--forecast", arguments_.forecast,
                  "Write the values after each time series' last row instead")
        ->excludes(keep)
        ->excludes("--encoded");
    predict.add_flag(
        "--verbatim", arguments_.verbatim,
        "Put no ' before text that looks like a spreadsheet formula");
    CLI::App& evaluate = AddModelCommand(
        "evaluate", "Compute a model's loss and metrics on labelled rows",
        Evaluate);
    evaluate
        .add_option("--labels-from", arguments_.labels_from,
                    "The labels, if the job kept them in a second data set")
        ->type_name("DATA")
        ->allow_extra_args(false);
    AddJson(evaluate);

    CLI::App& onnx =
        Add("export", "Write a model, with its preprocessing, as ONNX", Export);
    onnx.add_option("MODEL", arguments_.model, "The model file")->required();
    AddOutput(onnx, "The .onnx file to write")->required();
    AddPredictionColumn(onnx);
    AddJson(onnx);
  }

  CLI::App& AddAdminCommand(
      const std::string& name, const std::string& summary, const Command& run,
      const std::string& subject =
          "A run's id, or a job's name for its newest run") {
    CLI::App& command = Add(name, summary, run);
    if (!subject.empty())
      command.add_option("RUN", arguments_.run, subject)->required();
    command
        .add_option("--state", arguments_.state,
                    "A local state folder (default: .lockstep)")
        ->type_name("DIR")
        ->excludes(AddCoordinator(command));
    AddJson(command);
    return command;
  }

  void AddAdminCommands() {
    AddAdminCommand("runs", "List the runs", ListRuns, "");
    AddAdminCommand("workers", "List the workers", ListWorkers, "");
    AddAdminCommand("inspect", "Describe a run or a model file", Inspect,
                    "A run's id, a job's name or a model file");
    AddTensorBoard(
        AddAdminCommand("watch", "Show a run's progress until it ends", Watch));
    AddAdminCommand("pause", "Save a run's state and free its workers", Pause);
    AddAdminCommand("cancel", "End a run, and keep what it has learned",
                    Cancel);
    AddAdminCommand("delete", "Remove a stopped run and its checkpoints",
                    Delete);

    CLI::App& resume = AddAdminCommand(
        "resume", "Go on with a run; in a state folder, train it here", Resume);
    resume.add_option("--epochs", arguments_.epochs, "The new total of epochs")
        ->check(CLI::PositiveNumber);
    AddOverrides(resume, "Change the paths, workers or checkpoint settings");
    resume.add_flag("--wait", arguments_.wait,
                    "Show progress until the run ends");
    AddOutput(resume, "Wait, and then write the model to this file");
    AddLocalWorkers(resume);
    AddTensorBoard(resume);

    CLI::App& fetch = AddAdminCommand(
        "fetch", "Write a run's model, as far as it has got, to a file", Fetch);
    AddOutput(fetch, "The file to write")->required();
    fetch.add_flag("--checkpoint", arguments_.checkpoint,
                   "Write the whole training state, for --resume-from");
    fetch
        .add_option("--epoch", arguments_.epoch,
                    "Take the checkpoint that ends this epoch")
        ->type_name("N")
        ->check(CLI::PositiveNumber);
    fetch
        .add_flag("--best", arguments_.best,
                  "Take the best epoch's, by checkpoint.keep_best, early "
                  "stopping or else the loss")
        ->excludes("--epoch");

    AddAdminCommand("backup", "Copy the coordinator's state to a new folder",
                    Backup, "")
        .add_option("DIR", arguments_.output, "The folder to create")
        ->required();

    CLI::App& rebuild = Add(
        "rebuild", "Make a damaged journal anew from the checkpoints", Rebuild);
    AddStateFolder(rebuild);
    AddJson(rebuild);
  }

  void AddSetUpCommands() {
    CLI::App& init = Add(
        "init-cluster",
        "Write the certificates and tokens that secure a cluster", InitCluster);
    init.add_option("DIR", arguments_.output, "The folder to create")
        ->required();
    init.add_option(
            "--host", arguments_.hosts,
            "A name or IP address by which others reach the coordinator")
        ->type_name("NAME")
        ->allow_extra_args(false)
        ->required();
    init.add_flag(
        "--renew", arguments_.renew,
        "Replace the certificates in DIR, and keep its authority and tokens");

    Add("completion", "Print a script that completes commands in a shell",
        [this](const Arguments&) {
          std::cout << CompletionScript(app_, shell_);
          return absl::OkStatus();
        })
        .add_option("SHELL", shell_)
        ->check(CLI::IsMember({"bash", "zsh", "fish"}))
        ->required();
  }

  CLI::App app_{
      "Trains neural networks on CSV and Parquet files, with the same bits on "
      "any cluster.",
      "lockstep"};
  Arguments arguments_;
  std::string shell_;
  Command chosen_;
};

}  // namespace
}  // namespace lockstep::client

int main(int argc, char** argv) {
  lockstep::EndProgram(lockstep::client::CommandLine().Run(argc, argv));
}
