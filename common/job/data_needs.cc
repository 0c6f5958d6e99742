#include "common/job/data_needs.h"

#include "common/job/job_rules.h"

namespace lockstep {

DataConfig DataConfigOf(const v1::JobSpec& job) {
  return {.spec = job.data(),
          .labels_are_classes = IsClassifier(job),
          .id_limit = IdLimit(job),
          .counts_new_values = job.has_init_from(),
          .seed = static_cast<uint64_t>(job.seed())};
}

PassCounts PassCountsOf(const v1::JobSpec& job, int64_t train_rows) {
  const int64_t steps = job.epochs() * StepsPerEpoch(job, train_rows);
  return {.train = (steps - 1) / StepsPerPass(job, train_rows) + 1,
          .validation = job.epochs()};
}

}  // namespace lockstep
