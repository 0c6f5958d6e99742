// The flags that several commands have in common. Each function declares flags
// on `command` and binds them to a variable, which must outlive the parsing.
// --help lists flags in the order in which they are declared.
#pragma once

#include <string>
#include <vector>

#include "client/commands/command_set.h"
#include "client/local/connection.h"
#include "client/local/local_cluster.h"
#include "client/runs/submission.h"

namespace lockstep::client {

// The options of a command that asks a coordinator about the whole cluster.
struct QueryOptions {
  ConnectOptions connect;
  bool json = false;
};

// The options of a command that acts on one run.
struct RunOptions {
  std::string run;
  ConnectOptions connect;
  bool json = false;
};

// The options of a command that runs a model on data.
struct ScoringOptions {
  std::string model;
  std::vector<std::string> data;
  std::vector<std::string> overrides;
  int threads = 0;  // Zero means all the cores.
};

// --state, --credentials, --coordinator and --json.
void AddQueryFlags(CLI::App& command, QueryOptions& options);
// RUN, and then the same. `run_help` describes RUN.
void AddRunFlags(CLI::App& command, RunOptions& options,
                 const std::string& run_help =
                     "A run's id, or a job's name for its newest run");
// MODEL, DATA, --set and --threads.
void AddScoringFlags(CLI::App& command, ScoringOptions& options);
// JOB, --resume-from and --set.
void AddJobFlags(CLI::App& command, SubmissionOptions& options);
// --credentials and --coordinator. Returns the second.
CLI::Option* AddCoordinatorFlags(CLI::App& command, ConnectOptions& options);
// --workers, --threads, --device, --reduce and --dashboard.
void AddLocalClusterFlags(CLI::App& command, LocalClusterOptions& options);

// The address of --dashboard is optional, so in `train --dashboard job.yaml`
// the flag takes the job's file. If the flag holds such a word, this puts the
// default address in its place and returns it. Otherwise it returns "".
std::string TakeWordAfterDashboard(LocalClusterOptions& options);

void AddJsonFlag(CLI::App& command, bool& json);
void AddSetFlag(CLI::App& command, std::vector<std::string>& overrides,
                const std::string& help);
CLI::Option* AddOutputFlag(CLI::App& command, std::string& path,
                           const std::string& help);
void AddStateFlag(CLI::App& command, std::string& folder);
void AddTensorBoardFlag(CLI::App& command, std::string& folder);
// --wait, and the --output that implies it.
void AddWaitFlags(CLI::App& command, bool& wait, std::string& output);
// The present value of `name` is the default.
void AddPredictionColumnFlag(CLI::App& command, std::string& name);

}  // namespace lockstep::client
