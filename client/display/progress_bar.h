// Draws progress for a person to watch: a bar that redraws itself on a
// terminal, or a plain line every ten seconds in a log. It knows nothing of
// runs; ProgressDisplay decides what to show of those.
#pragma once

#include <ostream>
#include <string>
#include <string_view>

#include "absl/time/time.h"

namespace lockstep::client {

// Erases the bar on destruction. Not thread-safe.
class ProgressBar {
 public:
  // `columns` is the terminal's width, or 0 if `out` is not a terminal. `out`
  // must outlive this object.
  ProgressBar(std::ostream& out, int columns) : out_(out), columns_(columns) {}
  ~ProgressBar() { Erase(); }

  bool is_terminal() const { return columns_ > 0; }

  // Prints a line that stays, in place of the bar.
  void PrintLine(const std::string& line);

  // Shows that `share` of a stage, from 0 to 1, is done.
  void ShowStage(std::string_view stage, double share, absl::Time now);

  // Draws "NAME [===   ] 25%DETAILS". Requires is_terminal().
  void Draw(std::string_view name, double share, std::string_view details);
  void Erase();

  // For a log: whether ten seconds have passed since DelayLogLine().
  bool IsLogLineDue(absl::Time now) const { return now >= next_log_line_; }
  void DelayLogLine(absl::Time now);

 private:
  std::ostream& out_;
  const int columns_;
  bool drawn_ = false;
  absl::Time next_log_line_ = absl::InfiniteFuture();
};

// The width of the terminal on stderr, or 0 if no bar can be drawn there.
int TerminalColumns();

}  // namespace lockstep::client
