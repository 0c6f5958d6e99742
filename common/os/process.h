// Child processes, such as the daemons of a local cluster. They start through
// posix_spawn, because a bare fork is unsafe once gRPC has started threads.
#pragma once

#include <sys/types.h>

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace lockstep {

// A child process, killed and reaped on destruction. It has its own process
// group, so Ctrl-C reaches only the parent. Not thread-safe.
class Process {
 public:
  // Runs `command`, whose first word is a path. Its output is added to `log`.
  static absl::StatusOr<std::unique_ptr<Process>> Start(
      std::vector<std::string> command, const std::string& log);
  ~Process();

  pid_t id() const { return id_; }
  void Signal(int signal);

  // Both return the exit code, or 128 plus the signal that ended the process.
  // Poll() returns nothing while it runs.
  std::optional<int> Poll();
  int Wait();

 private:
  explicit Process(pid_t id) : id_(id) {}
  void Reap(int options);

  const pid_t id_;
  std::optional<int> exit_code_;
};

// Has the kernel send this process `signal` when the thread of `parent` that
// started it ends, however it ends. Call it from the main thread.
void EndWithParent(pid_t parent, int signal);

// The path of a program in the same folder as this one.
std::string SiblingProgram(const std::string& name);

}  // namespace lockstep
