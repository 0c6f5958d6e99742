// The subcommands of `lockstep`. Results go to stdout and progress to stderr.
#pragma once

#include <string>
#include <vector>

#include "absl/status/status.h"

namespace lockstep::client {

// Everything that the command line can say. Each command reads its own part.
struct Arguments {
  std::string job;
  std::string run;
  std::string model;
  std::vector<std::string> data;
  std::vector<std::string> labels_from;
  std::vector<std::string> overrides;
  std::vector<std::string> keep;
  std::vector<std::string> hosts;
  std::string output;
  std::string resume_from;
  std::string coordinator;
  std::string credentials;
  std::string dashboard;
  std::string tensorboard;
  std::string state;
  std::string device = "cpu";
  std::string reduce = "auto";
  std::string column = "prediction";
  // These five are zero if not given.
  int workers = 0;
  int threads = 0;
  int epochs = 0;
  int epoch = 0;
  int show_rows = 0;
  bool json = false;
  bool fresh = false;
  bool checkpoint = false;
  bool best = false;
  bool wait = false;
  bool upload = false;
  bool probabilities = false;
  bool forecast = false;
  bool verbatim = false;
  bool keep_none = false;
  bool encoded = false;
  bool until_eof = false;
  bool renew = false;
};

absl::Status Train(const Arguments& arguments);
absl::Status Submit(const Arguments& arguments);
absl::Status Resume(const Arguments& arguments);
absl::Status Check(const Arguments& arguments);
absl::Status Cluster(const Arguments& arguments);

absl::Status Predict(const Arguments& arguments);
absl::Status Evaluate(const Arguments& arguments);
absl::Status Export(const Arguments& arguments);

absl::Status ListRuns(const Arguments& arguments);
absl::Status ListWorkers(const Arguments& arguments);
absl::Status Inspect(const Arguments& arguments);
absl::Status Watch(const Arguments& arguments);
absl::Status Pause(const Arguments& arguments);
absl::Status Cancel(const Arguments& arguments);
absl::Status Fetch(const Arguments& arguments);
absl::Status Delete(const Arguments& arguments);
absl::Status Backup(const Arguments& arguments);
absl::Status Rebuild(const Arguments& arguments);
absl::Status InitCluster(const Arguments& arguments);

}  // namespace lockstep::client
