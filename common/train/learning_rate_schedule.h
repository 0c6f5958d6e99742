// The job's `schedule` key: warm-up, the decays, a factor for each epoch and
// reduction on a plateau. The Trainer asks it for each step's learning rate.
#pragma once

#include <cstdint>
#include <limits>

#include "proto/job.pb.h"
#include "proto/model.pb.h"

namespace lockstep {

// Multiplies the job's schedules into one factor on the learning rate. The
// factor follows from the step and the epochs' history, so a checkpoint stores
// nothing for it.
class LearningRateSchedule {
 public:
  // `job` must outlive the schedule.
  LearningRateSchedule(const v1::JobSpec& job, int64_t steps_per_epoch);

  // Steps count from 0, as in Keras.
  double Factor(int64_t step) const;
  // Takes the epochs in order. Only reduce_on_plateau looks at them.
  void Observe(const v1::EpochReport& epoch);

 private:
  // The length in steps of a span that the job gives in steps or in epochs.
  double Steps(int64_t steps, double epochs) const;

  const v1::JobSpec& job_;
  const int64_t steps_per_epoch_;
  double warmup_steps_ = 0;

  // The state of reduce_on_plateau. The last two count epochs.
  double reduction_ = 1;
  double best_ = -std::numeric_limits<double>::infinity();
  int64_t waited_ = 0;
  int64_t cooling_ = 0;
};

}  // namespace lockstep
