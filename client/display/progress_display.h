#pragma once

#include <cstdint>
#include <ostream>
#include <string>

#include "absl/time/time.h"
#include "proto/client.pb.h"

namespace lockstep::client {

// Shows a run as it goes: a line for each epoch and each change of state, and
// between them a bar on a terminal, or a plain line now and then elsewhere.
class ProgressDisplay {
 public:
  // `columns` is the terminal's width, or 0 if `out` is no terminal.
  ProgressDisplay(std::ostream& out, int columns)
      : out_(out), columns_(columns) {}
  ~ProgressDisplay() { EraseBar(); }

  // Takes the messages of a Watch stream.
  void Show(const v1::Run& run, absl::Time now);
  void ShowFirstPass(const v1::FirstPassProgress& progress, absl::Time now);
  // Leaves out the epochs and incidents that `run` already has.
  void SkipPast(const v1::Run& run);
  void Say(const std::string& line);
  void EraseBar();

 private:
  void DrawBar(std::string_view name, double share, std::string_view details);

  std::ostream& out_;
  const int columns_;
  bool bar_drawn_ = false;
  std::string last_status_;
  int64_t last_epoch_ = 0;
  int64_t last_incident_ = 0;
  int notes_ = 0;
  absl::Time next_plain_line_ = absl::InfiniteFuture();
};

// The width of the terminal on stderr, or 0.
int TerminalColumns();

}  // namespace lockstep::client
