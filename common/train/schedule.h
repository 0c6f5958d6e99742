#pragma once

#include <cstdint>
#include <limits>

#include "proto/job.pb.h"
#include "proto/model.pb.h"

namespace lockstep::worker {

// The share of the learning rate that each step gets: the product of the job's
// schedules. It follows from the step and the history, so nothing is stored.
class Schedule {
 public:
  // The job must outlive it.
  Schedule(const v1::JobSpec& job, int64_t steps_per_epoch);

  // Steps count from 0, as in Keras.
  double Factor(int64_t step) const;
  // Takes the epochs in order.
  void Observe(const v1::EpochReport& epoch);

 private:
  double Steps(int64_t steps, double epochs) const;

  const v1::JobSpec& job_;
  const int64_t steps_per_epoch_;
  double warmup_steps_ = 0;

  // Of reduce_on_plateau.
  double reduction_ = 1;
  double best_ = -std::numeric_limits<double>::infinity();
  int64_t waited_ = 0;
  int64_t cooling_ = 0;
};

}  // namespace lockstep::worker
