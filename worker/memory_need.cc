#include "worker/memory_need.h"

#include <algorithm>

#include "absl/status/status_macros.h"
#include "common/data/row_layout.h"
#include "common/model/architecture.h"
#include "common/model/objective.h"
#include "common/text/messages.h"

namespace lockstep::worker {
namespace {

// The floats that one row of a batch takes between the layers.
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

absl::Status CheckMemory(const v1::TrainOrder& order, int64_t limit) {
  const v1::JobSpec& job = order.job();
  const v1::Plan& plan = order.plan();
  ABSL_ASSIGN_OR_RETURN(const Architecture architecture,
                        BuildArchitecture(job, plan.encoding()));
  const double share = static_cast<double>(order.lane_count()) / plan.lanes();
  // The state, its copy in a checkpoint, and the gradient.
  const double model = plan.weight_count() *
                       (2.0 * (1 + OptimizerOf(job).RuleFor(1).slots()) + 1);
  const double batch = share * std::min(job.batch_size(), plan.train_rows()) *
                       RowValues(job, architecture);
  const double rows = plan.has_streaming()
                          ? 0
                          : share *
                                (plan.train_rows() + plan.validation_rows()) *
                                RowLayout(plan.encoding(), false).width();
  if ((model + batch + rows) * sizeof(float) <= limit) return absl::OkStatus();
  const auto mib = [](double floats) {
    return Grouped(static_cast<int64_t>(floats * sizeof(float) / (1 << 20)));
  };
  return absl::ResourceExhaustedError(
      absl::StrFormat("the job needs at least %s MiB of memory (%s for the "
                      "model, %s for a batch and %s for the rows), and the "
                      "limit is %s MiB; %s, or raise the worker's --max-memory",
                      mib(model + batch + rows), mib(model), mib(batch),
                      mib(rows), Grouped(limit >> 20),
                      model >= std::max(batch, rows) ? "make the model smaller"
                      : batch >= rows ? "lower batch_size, add workers"
                                      : "set data.stream, add workers"));
}

}  // namespace lockstep::worker
