#include "coordinator/run/live_progress.h"

namespace lockstep::coordinator {

void LiveProgress::NoteSteps(const v1::Progress& progress) {
  current_ = progress;
  EndFirstPass();
}

void LiveProgress::Halt() {
  if (!current_) return;
  last_known_.set_steps(current_->steps());
  last_known_.set_epochs(current_->epochs());
  current_.reset();
}

void LiveProgress::DescribeSteps(v1::Run& view) const {
  if (current_) {
    view.set_steps(current_->steps());
    view.set_epochs(current_->epochs());
    view.set_loss(current_->loss());
    view.set_rows_per_second(current_->rows_per_second());
  } else if (last_known_.has_steps()) {
    view.set_steps(last_known_.steps());
    view.set_epochs(last_known_.epochs());
  }
}

void LiveProgress::DescribeFirstPass(v1::Run& view) const {
  if (first_pass_) *view.mutable_first_pass() = *first_pass_;
}

}  // namespace lockstep::coordinator
