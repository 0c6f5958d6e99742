#include "common/train/memory_estimate.h"

#include <algorithm>
#include <cmath>

#include "absl/status/status_macros.h"
#include "common/base/messages.h"
#include "common/data/features/row_layout.h"
#include "common/model/architecture.h"
#include "common/model/objective.h"

namespace lockstep {
namespace {

// How many floats of activations one row of a batch takes.
double RowValues(const v1::JobSpec& job, const Architecture& architecture) {
  double values = 2.0 * ElementCount(architecture.input);
  for (int i = 0; i < job.model_size(); ++i) {
    const v1::Layer& spec = job.model(i);
    const Shape& output = architecture.layers[i].output;
    const Shape& input =
        i == 0 ? architecture.input : architecture.layers[i - 1].output;
    if (spec.has_lstm() || spec.has_gru() || spec.has_bidirectional()) {
      values += 4.0 * input.front() * output.back();
    } else if (architecture.layers[i].weights > 0 ||
               ElementCount(output) != ElementCount(input)) {
      values += ElementCount(output);
    }
  }
  return values;
}

}  // namespace

absl::StatusOr<MemoryEstimate> MemoryEstimate::Of(const v1::JobSpec& job,
                                                  const v1::Plan& plan) {
  ABSL_ASSIGN_OR_RETURN(const Architecture architecture,
                        BuildArchitecture(job, plan.encoding()));
  constexpr double kBytes = sizeof(float);
  MemoryEstimate estimate;
  // The weights and the optimizer's slots, their copy in a checkpoint, and the
  // gradient.
  estimate.model_bytes_ = kBytes * plan.weight_count() *
                          (2 * (1 + OptimizerOf(job).RuleFor(1).slots()) + 1);
  estimate.batch_bytes_per_lane_ =
      kBytes * std::min(job.batch_size(), plan.train_rows()) *
      RowValues(job, architecture) / plan.lanes();
  if (!plan.has_streaming()) {
    estimate.row_bytes_per_lane_ =
        kBytes * (plan.train_rows() + plan.validation_rows()) *
        RowLayout(plan.encoding(), false).width() / plan.lanes();
  }
  return estimate;
}

int MemoryEstimate::MostLanes(int64_t limit) const {
  return static_cast<int>(std::clamp<double>(
      (limit - model_bytes_) / (batch_bytes_per_lane_ + row_bytes_per_lane_), 0,
      kMaxLanes));
}

absl::Status MemoryEstimate::TooLargeError(int lanes, int64_t limit) const {
  const double batch = lanes * batch_bytes_per_lane_;
  const double rows = lanes * row_bytes_per_lane_;
  const auto mib = [](double bytes) {
    return Grouped(std::llround(bytes / (1 << 20)));
  };
  return absl::ResourceExhaustedError(absl::StrFormat(
      "for %s the job needs at least %s MiB of memory (%s for "
      "the model, %s for a batch and %s for the rows), and the "
      "limit is %s MiB; %s, or raise the worker's --max-memory",
      Counted(lanes, "lane"), mib(model_bytes_ + batch + rows),
      mib(model_bytes_), mib(batch), mib(rows), mib(limit),
      model_bytes_ >= std::max(batch, rows) ? "make the model smaller"
      : batch >= rows                       ? "lower batch_size, add workers"
                                            : "set data.stream, add workers"));
}

}  // namespace lockstep
