// Decides when a run that keeps failing should give up.
//
// Each generation that ends in a setback (a lost worker, a stall, replicas that
// disagree) spends one try. Real progress refills the budget, so a long run may
// survive any number of failures, but a step that kills every worker it meets
// does not go through the whole cluster.
#pragma once

#include <cstdint>

namespace lockstep::coordinator {

class RetryBudget {
 public:
  explicit RetryBudget(int max_tries) : max_tries_(max_tries) {}

  // Spends one try, and returns whether any are left.
  [[nodiscard]] bool Spend() { return ++tries_ < max_tries_; }
  void Refill() { tries_ = 0; }

  // These two refill the budget only when the run gets further than ever
  // before. Redoing work on the way to the same crash is not progress.
  void NotePosition(int64_t position) { Note(position, furthest_position_); }
  void NoteFirstPassTasks(int64_t done) { Note(done, furthest_task_); }

  // A generation starts from `position`. That does not count as progress.
  void NoteStart(int64_t position) {
    if (position > furthest_position_) furthest_position_ = position;
  }

  int tries() const { return tries_; }
  // Whether the run has been seen past step 0 since this coordinator started.
  bool has_trained() const { return furthest_position_ > 0; }

 private:
  void Note(int64_t reached, int64_t& furthest) {
    if (reached <= furthest) return;
    furthest = reached;
    Refill();
  }

  const int max_tries_;
  int tries_ = 0;
  int64_t furthest_position_ = 0;
  int64_t furthest_task_ = 0;
};

}  // namespace lockstep::coordinator
