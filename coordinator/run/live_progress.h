// How far a run's workers have got. The journal knows only epochs and
// checkpoints, so the steps in between are kept here, in memory.
#pragma once

#include <cstdint>
#include <optional>

#include "proto/client.pb.h"
#include "proto/worker.pb.h"

namespace lockstep::coordinator {

class LiveProgress {
 public:
  void NoteFirstPass(const v1::FirstPassProgress& pass) { first_pass_ = pass; }
  void EndFirstPass() { first_pass_.reset(); }

  // A generation starts to train from `state`.
  void Start(const v1::Outcome& state) { last_known_ = state; }
  void NoteSteps(const v1::Progress& progress);
  // Keeps the counts, and forgets the loss and the speed.
  void Halt();

  // Whether the leader has reported a step in this generation.
  bool is_stepping() const { return current_.has_value(); }
  int64_t steps() const {
    return current_ ? current_->steps() : last_known_.steps();
  }

  void DescribeSteps(v1::Run& view) const;
  void DescribeFirstPass(v1::Run& view) const;

 private:
  std::optional<v1::FirstPassProgress> first_pass_;
  std::optional<v1::Progress> current_;
  v1::Outcome last_known_;  // Stands in while there is no `current_`.
};

}  // namespace lockstep::coordinator
