#include "client/local/daemon_process.h"

#include <csignal>
#include <filesystem>
#include <fstream>

#include "absl/status/status_macros.h"
#include "absl/strings/str_format.h"
#include "absl/strings/strip.h"
#include "common/os/polling.h"
#include "glog/logging.h"

namespace lockstep::client {
namespace {

constexpr int kExitFailure = 1;
constexpr int kExitBadInput = 2;

}  // namespace

std::optional<absl::Status> ParseErrorLine(std::string_view line,
                                           int exit_code) {
  if (!absl::ConsumePrefix(&line, "error: ")) return std::nullopt;
  return exit_code == kExitBadInput ? absl::InvalidArgumentError(line)
                                    : absl::InternalError(line);
}

absl::Status DaemonProcess::Start() {
  std::error_code absent;
  const uintmax_t size = std::filesystem::file_size(log_, absent);
  log_start_ = absent ? 0 : size;
  ABSL_ASSIGN_OR_RETURN(process_, Process::Start(command_, log_));
  return absl::OkStatus();
}

absl::Status DaemonProcess::CheckRunning() const {
  CHECK(was_started());
  const std::optional<int> code = process_->Poll();
  if (!code) return absl::OkStatus();
  // A higher code means a signal, which leaves no time for an error line.
  if (*code <= kExitBadInput) {
    std::ifstream lines(log_);
    lines.seekg(static_cast<std::streamoff>(log_start_));
    // The error need not be the last line, since other threads go on logging.
    for (std::string line; std::getline(lines, line);) {
      if (auto error = ParseErrorLine(line, *code)) return *std::move(error);
    }
  }
  return absl::InternalError(absl::StrFormat("%s ended with code %d; see %s",
                                             command_[0], *code, log_));
}

absl::StatusOr<bool> DaemonProcess::RestartIfDead() {
  CHECK(was_started());
  const std::optional<int> code = process_->Poll();
  if (!code) return false;
  if (*code == kExitFailure || *code == kExitBadInput) return CheckRunning();
  ABSL_RETURN_IF_ERROR(Start());
  return true;
}

void DaemonProcess::Terminate(absl::Duration grace) {
  CHECK(was_started());
  process_->Signal(SIGTERM);
  WaitUntil(grace, [this] { return process_->Poll().has_value(); });
}

}  // namespace lockstep::client
