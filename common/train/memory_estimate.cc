#include "common/train/memory_estimate.h"

#include <algorithm>
#include <cmath>

#include "absl/status/status_macros.h"
#include "common/base/messages.h"
#include "common/data/features/row_layout.h"
#include "common/model/architecture.h"
#include "common/model/objective.h"
#include "common/train/batch_feed.h"

namespace lockstep {

absl::StatusOr<MemoryEstimate> MemoryEstimate::Of(const v1::JobSpec& job,
                                                  const v1::Plan& plan) {
  ABSL_ASSIGN_OR_RETURN(const Architecture architecture,
                        BuildArchitecture(job, plan.encoding()));
  const StepOptions options = TrainingOptions(job, plan.encoding());
  ABSL_ASSIGN_OR_RETURN(StepPrograms programs,
                        StepPrograms::Of(architecture.model, options));
  MemoryEstimate estimate(std::move(programs));
  estimate.lanes_ = plan.lanes();
  estimate.batch_rows_ = std::min(job.batch_size(), plan.train_rows());
  // The weights and the optimizer's slots, and their copy in a checkpoint.
  estimate.state_floats_ =
      2.0 * plan.weight_count() * (1 + options.optimizer->slots);
  if (!plan.has_streaming()) {
    estimate.stored_floats_per_lane_ =
        1.0 * (plan.train_rows() + plan.validation_rows()) *
        RowLayout(plan.encoding(), false).width() / plan.lanes();
  }
  return estimate;
}

MemoryEstimate::Needs MemoryEstimate::LeastNeeds(LaneRange held) const {
  constexpr double kBytes = sizeof(float);
  const int64_t rows = BatchFeed::MaxRows(batch_rows_, lanes_, held.count);
  const graph::Program& training = programs_.training;
  const int64_t workspace =
      programs_.WorkspaceFloats(programs_.ChooseChunks(held, rows, 0));
  // Two batches take turns.
  const int64_t row_arrays = 2 * (programs_.input_width + programs_.labels) +
                             programs_.output_width + programs_.labels;
  const int64_t fixed =
      std::max(training.fixed_floats, programs_.penalty.fixed_floats);
  int64_t sums = training.sum_floats;
  for (const graph::Exchange& exchange : training.exchanges)
    sums += exchange.floats;
  return {
      .model = kBytes * (state_floats_ + fixed + sums * Subtrees(held).size()),
      .batch = kBytes * (1.0 * rows * row_arrays + workspace - fixed),
      .rows = kBytes * held.count * stored_floats_per_lane_,
      .workspace = kBytes * workspace};
}

int MemoryEstimate::MostLanes(int64_t limit) const {
  int lanes = lanes_;
  while (lanes > 0 && LeastNeeds({0, lanes}).total() > limit) --lanes;
  return lanes;
}

int64_t MemoryEstimate::WorkspaceBytes(LaneRange held, int64_t limit) const {
  // The rest is for all that the estimate leaves out.
  constexpr double kShare = 0.75;
  const Needs needs = LeastNeeds(held);
  return static_cast<int64_t>(needs.workspace +
                              kShare * (limit - needs.total()));
}

absl::Status MemoryEstimate::TooLargeError(int lanes, int64_t limit) const {
  const Needs needs = LeastNeeds({0, lanes});
  const auto mib = [](double bytes) {
    return Grouped(std::llround(bytes / (1 << 20)));
  };
  std::string advice = "set data.stream, add workers";
  if (needs.model >= std::max(needs.batch, needs.rows)) {
    advice = "make the model smaller";
  } else if (needs.batch >= needs.rows) {
    advice = "lower batch_size, add workers";
    if (!programs_.training.exchanges.empty()) {
      advice = absl::StrFormat(
          "batch normalization needs a worker's %s at once, so lower "
          "batch_size, %s",
          Counted(BatchFeed::MaxRows(batch_rows_, lanes_, lanes), "row"),
          lanes > 1 ? "add workers" : "raise lanes and add workers");
    }
  }
  return absl::ResourceExhaustedError(absl::StrFormat(
      "for %s the job needs at least %s MiB of memory (%s for "
      "the model, %s for a batch and %s for the rows), and the "
      "limit is %s MiB; %s, or raise the worker's --max-memory",
      Counted(lanes, "lane"), mib(needs.total()), mib(needs.model),
      mib(needs.batch), mib(needs.rows), mib(limit), advice));
}

}  // namespace lockstep
