#include "client/display/progress_bar.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"

namespace lockstep::client {

void ProgressBar::PrintLine(const std::string& line) {
  Erase();
  out_ << line + "\n" << std::flush;
}

void ProgressBar::ShowStage(std::string_view stage, double share,
                            absl::Time now) {
  if (is_terminal()) return Draw(stage, share, "");
  // A stage that ends within ten seconds leaves nothing in the log.
  if (next_log_line_ == absl::InfiniteFuture()) DelayLogLine(now);
  if (!IsLogLineDue(now)) return;
  PrintLine(absl::StrFormat("%s  %d%%", stage, static_cast<int>(share * 100)));
  DelayLogLine(now);
}

void ProgressBar::Draw(std::string_view name, double share,
                       std::string_view details) {
  share = std::clamp(share, 0.0, 1.0);
  const std::string before = absl::StrCat(name, " [");
  const std::string after =
      absl::StrFormat("] %2d%%%s", static_cast<int>(share * 100), details);
  const int width = std::clamp<int>(
      columns_ - 1 - std::ssize(before) - std::ssize(after), 0, 30);
  std::string bar(static_cast<int>(share * width), '=');
  bar.resize(width, ' ');
  // The text is cut to fit, because a line that wraps cannot be drawn over.
  out_ << "\r" + (before + bar + after).substr(0, columns_ - 1) + "\033[K"
       << std::flush;
  drawn_ = true;
}

void ProgressBar::Erase() {
  if (std::exchange(drawn_, false)) out_ << "\r\033[K" << std::flush;
}

void ProgressBar::DelayLogLine(absl::Time now) {
  next_log_line_ = now + absl::Seconds(10);
}

int TerminalColumns() {
  const char* const kind = std::getenv("TERM");
  winsize size = {};
  if ((kind && std::string_view(kind) == "dumb") ||
      ioctl(STDERR_FILENO, TIOCGWINSZ, &size) != 0)
    return 0;
  return size.ws_col > 0 ? size.ws_col : 80;
}

}  // namespace lockstep::client
