#include "common/train/memory_estimate.h"

#include <algorithm>
#include <cmath>

#include "absl/status/status_macros.h"
#include "common/base/messages.h"
#include "common/data/features/row_layout.h"
#include "common/data/spec/vocabularies.h"
#include "common/model/architecture.h"
#include "common/model/objective.h"
#include "common/train/batch_feed.h"

namespace lockstep {

absl::StatusOr<MemoryEstimate> MemoryEstimate::Of(const v1::JobSpec& job,
                                                  const v1::Plan& plan) {
  ABSL_ASSIGN_OR_RETURN(const Architecture architecture,
                        BuildArchitecture(job, plan.encoding()));
  const StepOptions options = TrainingOptions(job, plan);
  ABSL_ASSIGN_OR_RETURN(StepPrograms programs,
                        StepPrograms::Of(architecture.model, options));
  MemoryEstimate estimate(std::move(programs));
  estimate.lanes_ = plan.lanes();
  estimate.batch_rows_ = std::min(job.batch_size(), plan.train_rows());
  estimate.weighted_ = options.weighted;
  const bool keeps_best =
      job.has_early_stopping() && job.early_stopping().restore_best_weights();
  estimate.state_floats_ =
      plan.weight_count() *
          (1.0 + options.optimizer->slots + (keeps_best ? 1 : 0)) +
      1.0 * VocabularyBytes(plan.encoding()) / sizeof(float);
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
  const int64_t batch_arrays =
      programs_.input_width + (weighted_ ? 2 : 1) * programs_.labels;
  const int64_t row_arrays = 2 * batch_arrays + programs_.output_width +
                             programs_.terms +
                             (programs_.masked ? 2 : 1) * programs_.labels;
  const int64_t fixed =
      std::max(training.fixed_floats, programs_.penalty.fixed_floats);
  int64_t sums = training.sum_floats;
  for (const graph::Exchange& exchange : training.exchanges)
    sums += exchange.floats;
  // What the gathers get back, this worker's lists, and their totals. Among
  // workers, lists of nearly that size are on their way in and out too.
  const int64_t lists =
      2 * programs_.ListFloats(rows) +
      (held.count < lanes_ ? 3 : 1) * programs_.ListFloats(batch_rows_);
  // At worst, its own sums and their totals are all in messages at once.
  const int64_t subtrees = std::ssize(Subtrees(held));
  const int64_t messages = held.count < lanes_ ? sums * (subtrees + 1) : 0;
  return {
      .model = kBytes * (state_floats_ + fixed + programs_.SpreadFloats() +
                         sums * subtrees + messages),
      .batch = kBytes * (1.0 * rows * row_arrays + lists + workspace - fixed),
      .rows = kBytes * held.count * stored_floats_per_lane_,
      .workspace = kBytes * workspace};
}

// The other workers may well be idle, and chunks adapt to them if they are not.
// But rows that cannot go in chunks take their memory whichever worker has
// them.
double MemoryEstimate::OwnLimit(int lanes, int64_t limit, int shares) const {
  if (programs_.training.exchanges.empty()) return limit;
  return limit * std::max(1.0 / shares, 1.0 * lanes / lanes_);
}

int MemoryEstimate::MostLanes(int64_t limit, int shares) const {
  int lanes = lanes_;
  while (lanes > 0 &&
         LeastNeeds({0, lanes}).total() > OwnLimit(lanes, limit, shares))
    --lanes;
  return lanes;
}

int64_t MemoryEstimate::WorkspaceBytes(LaneRange held, int64_t limit) const {
  // The rest is for all that the estimate leaves out.
  constexpr double kShare = 0.75;
  const Needs needs = LeastNeeds(held);
  return static_cast<int64_t>(needs.workspace +
                              kShare * (limit - needs.total()));
}

absl::Status MemoryEstimate::TooLargeError(int lanes, int64_t limit,
                                           int shares) const {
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
          "%s needs a worker's %s at once, so lower batch_size, %s%s",
          programs_.masked ? "a loss that skips padding"
                           : "batch normalization",
          Counted(BatchFeed::MaxRows(batch_rows_, lanes_, lanes), "row"),
          lanes > 1 ? "add workers" : "raise lanes and add workers",
          shares > 1 ? " on other machines" : "");
    }
  }
  return absl::ResourceExhaustedError(
      absl::StrFormat("for %s the job needs at least %s MiB of memory (%s for "
                      "the model, %s for a batch and %s for the rows), and the "
                      "limit is %s MiB; %s, or raise the worker's --max-memory",
                      Counted(lanes, "lane"), mib(needs.total()),
                      mib(needs.model), mib(needs.batch), mib(needs.rows),
                      mib(OwnLimit(lanes, limit, shares)), advice));
}

}  // namespace lockstep
