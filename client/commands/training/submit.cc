// `lockstep submit`: sends a job to a cluster, and follows it if asked to.
#include <iostream>

#include "absl/status/status_macros.h"
#include "client/commands/command_set.h"
#include "client/commands/output_path.h"
#include "client/commands/shared_flags.h"
#include "client/runs/run_watcher.h"
#include "common/base/messages.h"

namespace lockstep::client {
namespace {

struct SubmitOptions {
  SubmissionOptions submission;
  ConnectOptions connect;
  WatchOptions watch;
  bool wait = false;
};

absl::Status Submit(const SubmitOptions& options) {
  ABSL_ASSIGN_OR_RETURN(const Submission submission,
                        PrepareSubmission(options.submission));
  if (!options.watch.output.empty()) {
    ABSL_RETURN_IF_ERROR(
        CheckModelPath(options.watch.output, submission.inputs));
  }
  // A wrong address fails here, before anything has been sent.
  ABSL_ASSIGN_OR_RETURN(const Connection connection,
                        ReachCluster(options.connect));
  if (options.submission.upload) {
    std::cerr << "uploading "
              << Counted(submission.request.upload().bytes(), "byte") << '\n';
  }
  // From here on, a call without a reply may still have started the run. The
  // only way to find out is to send it again: the coordinator recognises the
  // request's id, and does not start a second run.
  absl::StatusOr<v1::Run> run;
  const auto send = [&] {
    run = connection.client.Submit(submission.request, submission.file,
                                   submission.encoder);
    return absl::IsDeadlineExceeded(run.status()) ? absl::UnavailableError("")
                                                  : run.status();
  };
  RunWatcher watcher(connection.client, options.watch);
  ABSL_RETURN_IF_ERROR(
      submission.job.Locate(watcher.RetryWhileUnavailable(send)));
  return submission.job.Locate(watcher.WatchIfAsked(*run, options.wait));
}

}  // namespace

void AddSubmitCommand(CommandSet& commands) {
  auto [command, options] =
      commands.Add("submit", "Send a job to a cluster", Submit);
  AddJobFlags(command, options.submission);
  AddJsonFlag(command, options.watch.json);
  AddCoordinatorFlags(command, options.connect);
  AddTensorBoardFlag(command, options.watch.tensorboard);
  command.add_flag("--upload", options.submission.upload,
                   "Send the data files too, for workers that cannot see them");
  AddWaitFlags(command, options.wait, options.watch.output);
  AddExamples(command, {"lockstep submit houses.yaml --coordinator head:7070 "
                        "--credentials keys --upload"});
}

}  // namespace lockstep::client
