// Runs lockstep-coordinator or lockstep-worker as a child of this command, and
// turns its exit into a status. LocalCluster is made of these.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "common/os/process.h"

namespace lockstep::client {

// A failing program ends its output with a line "error: MESSAGE" (see ExitCode
// in common/os/program.h). If `line` is that line, returns the failure, as
// InvalidArgument for the exit code 2 and otherwise as Internal.
std::optional<absl::Status> ParseErrorLine(std::string_view line,
                                           int exit_code);

// A daemon that can be started again after it dies. It is killed on
// destruction. Not thread-safe.
class DaemonProcess {
 public:
  // The daemon's output is appended to the file `log`.
  DaemonProcess(std::vector<std::string> command, std::string log)
      : command_(std::move(command)), log_(std::move(log)) {}

  absl::Status Start();
  bool was_started() const { return process_ != nullptr; }

  // The methods below require a successful Start().

  // Nothing while the daemon runs.
  std::optional<int> ExitCode() const { return process_->Poll(); }
  // OK while the daemon runs. Once it has ended, the error that it logged.
  absl::Status CheckRunning() const;

  // Starts the daemon again if it has died, and returns whether it had. One
  // that exited with an error would only do so again, so this returns that
  // error instead.
  absl::StatusOr<bool> RestartIfDead();

  // Asks the daemon to stop, and waits for it for up to `grace`.
  void Terminate(absl::Duration grace);

 private:
  std::vector<std::string> command_;
  std::string log_;
  std::unique_ptr<Process> process_;
  // Where this process's lines begin, after those of the ones before it.
  uintmax_t log_start_ = 0;
};

}  // namespace lockstep::client
