// Shows a run while it trains: a line for each epoch, note, incident and change
// of state, with a progress bar in between. RunWatcher feeds it.
#pragma once

#include <cstdint>
#include <ostream>
#include <string>

#include "absl/time/time.h"
#include "client/display/progress_bar.h"
#include "proto/client.pb.h"

namespace lockstep::client {

// It remembers what it has printed, so a stream that starts over after a lost
// connection repeats nothing. Not thread-safe.
class ProgressDisplay {
 public:
  // The arguments are those of ProgressBar.
  ProgressDisplay(std::ostream& out, int columns) : bar_(out, columns) {}

  // Shows what is new in one message of a Watch stream.
  void Show(const v1::Run& run, absl::Time now);

  // Treats the epochs and incidents that `run` already has as shown.
  void SkipPast(const v1::Run& run);

  // For the caller's own lines, which must not collide with the bar.
  ProgressBar& bar() { return bar_; }

 private:
  ProgressBar bar_;
  std::string last_status_;
  int64_t last_epoch_ = 0;
  int64_t last_incident_ = 0;
  int notes_shown_ = 0;
};

}  // namespace lockstep::client
