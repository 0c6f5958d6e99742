#include "client/display/progress_display.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <utility>

#include "absl/strings/str_cat.h"
#include "client/display/output.h"
#include "client/display/run_report.h"
#include "common/base/messages.h"
#include "common/job/run_state.h"

namespace lockstep::client {
namespace {

constexpr absl::Duration kPlainLineInterval = absl::Seconds(10);

double TotalSteps(const v1::Run& run) {
  return static_cast<double>(run.steps_per_epoch()) * run.target_epochs();
}

std::string StatusText(const v1::Run& run) {
  if (run.state() == v1::RUN_STATE_PLANNING)
    return run.id() + ": reading the data";
  if (run.state() != v1::RUN_STATE_RUNNING || !run.reason().empty()) {
    return absl::StrCat(run.id(), ": ", StateName(run.state()),
                        run.reason().empty() ? "" : ", ",
                        Printable(run.reason()));
  }
  return absl::StrFormat("%s: training %s on %s, with %s", run.id(),
                         Counted(run.weight_count(), "weight"),
                         Counted(run.rows(), run.windows() ? "window" : "row"),
                         Counted(run.workers_size(), "worker"));
}

// Leaves validation out, and takes no early stop for granted.
std::string PaceText(const v1::Run& run, int64_t steps,
                     double rows_per_second) {
  if (rows_per_second <= 0) return "";
  const double rows_left = (TotalSteps(run) - steps) * run.rows_per_step();
  const int64_t seconds =
      std::llround(std::min(rows_left / rows_per_second, 1e9));
  return absl::StrFormat("  %s rows/s  %d:%02d:%02d left",
                         Grouped(std::llround(rows_per_second)), seconds / 3600,
                         seconds / 60 % 60, seconds % 60);
}

std::string EpochText(int64_t epoch, const v1::Run& run) {
  return absl::StrCat("epoch ", std::min(epoch, run.target_epochs()), "/",
                      run.target_epochs());
}

}  // namespace

void ProgressDisplay::Show(const v1::Run& run, absl::Time now) {
  for (const v1::Incident& incident : run.incidents()) {
    if (incident.number() <= last_incident_) continue;
    last_incident_ = incident.number();
    // The failure itself is the command's last word.
    if (!incident.fatal())
      Say(absl::StrCat(run.id(), ": ", Printable(incident.text())));
  }
  for (; notes_ < run.notes_size(); ++notes_)
    Say("note: " + Printable(run.notes(notes_)));
  // Between two deals of the lanes, nobody holds any.
  const bool quiet =
      HasEnded(run.state()) || (run.state() == v1::RUN_STATE_RUNNING &&
                                run.workers().empty() && run.reason().empty());
  if (std::string status = StatusText(run); !quiet && status != last_status_) {
    Say(status);
    last_status_ = std::move(status);
    next_plain_line_ = now + kPlainLineInterval;
  }
  for (const v1::EpochReport& epoch : run.history()) {
    if (epoch.epoch() <= last_epoch_) continue;
    last_epoch_ = epoch.epoch();
    Say(absl::StrCat(
        EpochText(last_epoch_, run), "  ", MetricsText(epoch.metrics()),
        columns_ > 0 ? ""
                     : PaceText(run, epoch.steps(), RowsPerSecond(epoch))));
    next_plain_line_ = now + kPlainLineInterval;
  }
  if (run.has_first_pass()) ShowFirstPass(run.first_pass(), now);
  if (run.state() != v1::RUN_STATE_RUNNING || !run.has_loss()) return;
  if (columns_ > 0) {
    DrawBar(EpochText(run.epochs() + 1, run), run.steps() / TotalSteps(run),
            absl::StrCat("  loss ", NumberText(run.loss()),
                         PaceText(run, run.steps(), run.rows_per_second())));
  } else if (now >= next_plain_line_) {
    Say(absl::StrCat(EpochText(run.epochs() + 1, run), "  step ",
                     Grouped(run.steps()), "  loss ", NumberText(run.loss()),
                     PaceText(run, run.steps(), run.rows_per_second())));
    next_plain_line_ = now + kPlainLineInterval;
  }
}

void ProgressDisplay::ShowFirstPass(const v1::FirstPassProgress& progress,
                                    absl::Time now) {
  const std::string stage = Printable(progress.stage());
  if (columns_ > 0) return DrawBar(stage, progress.share(), "");
  if (next_plain_line_ == absl::InfiniteFuture())
    next_plain_line_ = now + kPlainLineInterval;
  if (now < next_plain_line_) return;
  Say(absl::StrFormat("%s  %d%%", stage,
                      static_cast<int>(progress.share() * 100)));
  next_plain_line_ = now + kPlainLineInterval;
}

void ProgressDisplay::SkipPast(const v1::Run& run) {
  if (!run.history().empty()) last_epoch_ = run.history().rbegin()->epoch();
  if (!run.incidents().empty())
    last_incident_ = run.incidents().rbegin()->number();
}

void ProgressDisplay::Say(const std::string& line) {
  EraseBar();
  out_ << line + "\n" << std::flush;
}

void ProgressDisplay::DrawBar(std::string_view name, double share,
                              std::string_view details) {
  share = std::clamp(share, 0.0, 1.0);
  const std::string before = absl::StrCat(name, " [");
  const std::string after =
      absl::StrFormat("] %2d%%%s", static_cast<int>(share * 100), details);
  const int width = std::clamp<int>(
      columns_ - 1 - std::ssize(before) - std::ssize(after), 0, 30);
  std::string bar(static_cast<int>(share * width), '=');
  bar.resize(width, ' ');
  // A line that wrapped could not be drawn over.
  out_ << "\r" + (before + bar + after).substr(0, columns_ - 1) + "\033[K"
       << std::flush;
  bar_drawn_ = true;
}

void ProgressDisplay::EraseBar() {
  if (std::exchange(bar_drawn_, false)) out_ << "\r\033[K" << std::flush;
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
