#include "common/formats/version1.h"

#include "absl/status/status_macros.h"
#include "common/model/architecture.h"

namespace lockstep {
namespace {

bool WentUnpadded(const v1::Convolution& conv, Value input, Value output) {
  const int64_t stride = conv.strides().empty() ? 1 : conv.strides(0);
  return conv.padding() == v1::PADDING_CAUSAL && conv.kernel_size(0) > 1 &&
         (output.size(0) - 1) * stride + conv.kernel_size(0) <= input.size(0);
}

}  // namespace

absl::StatusOr<v1::JobSpec> JobAsVersion1RanIt(v1::JobSpec job,
                                               const v1::Encoding& encoding) {
  ABSL_ASSIGN_OR_RETURN(const Architecture built,
                        BuildArchitecture(job, encoding));
  // Version 1 had only stacks, whose layers follow their one input.
  const std::vector<LayerSummary>& layers = built.model.layers();
  for (int i = 0; i < job.model_size(); ++i) {
    if (layers[i + 1].kind == "conv1d" && layers[i].output.rank() == 2 &&
        WentUnpadded(job.model(i).conv1d(), layers[i].output,
                     layers[i + 1].output))
      job.mutable_model(i)->mutable_conv1d()->set_padding(v1::PADDING_SAME);
  }
  return job;
}

absl::StatusOr<v1::JobSpec> JobOfRun(const v1::JobSpec& job,
                                     const v1::Plan& plan) {
  if (plan.numerics_version() != 1) return job;
  return JobAsVersion1RanIt(job, plan.encoding());
}

}  // namespace lockstep
