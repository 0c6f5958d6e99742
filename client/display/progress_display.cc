#include "client/display/progress_display.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/strings/str_cat.h"
#include "client/display/output.h"
#include "client/display/run_report.h"
#include "common/base/messages.h"
#include "common/job/run_state.h"

namespace lockstep::client {
namespace {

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

// The speed and the time left. The estimate leaves out validation, and assumes
// that the run does not stop early.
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
    // A fatal incident is printed as the command's error instead.
    if (!incident.fatal())
      bar_.PrintLine(absl::StrCat(run.id(), ": ", Printable(incident.text())));
  }
  for (; notes_shown_ < run.notes_size(); ++notes_shown_)
    bar_.PrintLine("note: " + Printable(run.notes(notes_shown_)));
  // A running run has no workers for a moment between two generations.
  const bool quiet =
      HasEnded(run.state()) || (run.state() == v1::RUN_STATE_RUNNING &&
                                run.workers().empty() && run.reason().empty());
  if (std::string status = StatusText(run); !quiet && status != last_status_) {
    bar_.PrintLine(status);
    last_status_ = std::move(status);
    bar_.DelayLogLine(now);
  }
  for (const v1::EpochReport& epoch : run.history()) {
    if (epoch.epoch() <= last_epoch_) continue;
    last_epoch_ = epoch.epoch();
    bar_.PrintLine(absl::StrCat(
        EpochText(last_epoch_, run), "  ", BriefMetricsText(epoch.metrics()),
        bar_.is_terminal()
            ? ""
            : PaceText(run, epoch.steps(), RowsPerSecond(epoch))));
    bar_.DelayLogLine(now);
  }
  if (run.has_first_pass()) {
    bar_.ShowStage(Printable(run.first_pass().stage()),
                   run.first_pass().share(), now);
  }
  if (run.state() != v1::RUN_STATE_RUNNING || !run.has_loss()) return;
  if (bar_.is_terminal()) {
    bar_.Draw(EpochText(run.epochs() + 1, run), run.steps() / TotalSteps(run),
              absl::StrCat("  loss ", NumberText(run.loss()),
                           PaceText(run, run.steps(), run.rows_per_second())));
  } else if (bar_.IsLogLineDue(now)) {
    bar_.PrintLine(
        absl::StrCat(EpochText(run.epochs() + 1, run), "  step ",
                     Grouped(run.steps()), "  loss ", NumberText(run.loss()),
                     PaceText(run, run.steps(), run.rows_per_second())));
    bar_.DelayLogLine(now);
  }
}

void ProgressDisplay::SkipPast(const v1::Run& run) {
  if (!run.history().empty()) last_epoch_ = run.history().rbegin()->epoch();
  if (!run.incidents().empty())
    last_incident_ = run.incidents().rbegin()->number();
}

}  // namespace lockstep::client
