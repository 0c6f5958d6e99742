#include "common/os/fault_point.h"

#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdlib>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "glog/logging.h"

namespace lockstep {
namespace {

std::atomic<bool> spinning = true;

}  // namespace

void FaultPoint(std::string_view point, int64_t value) {
  static const char* const planned = std::getenv("LOCKSTEP_TEST_FAULT");
  static std::atomic<bool> fired = false;
  if (planned == nullptr) return;
  const std::pair<std::string_view, std::string_view> fault =
      absl::StrSplit(planned, '@');
  const auto& [action, where] = fault;
  if ((where != point && where != absl::StrCat(point, "=", value)) ||
      fired.exchange(true))
    return;

  if (action == "spin") std::signal(SIGUSR1, [](int) { spinning = false; });
  LOG(WARNING) << "test fault " << planned;
  if (action == "kill") kill(getpid(), SIGKILL);
  if (action == "term") kill(getpid(), SIGTERM);
  if (action == "stop") raise(SIGSTOP);
  while (action == "block") pause();
  while (action == "spin" && spinning) {
  }
}

}  // namespace lockstep
