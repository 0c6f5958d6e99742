#include "common/job/outputs.h"

#include "absl/strings/str_cat.h"
#include "common/job/job_rules.h"

namespace lockstep {
namespace {

v1::Output OnlyOutput(const v1::JobSpec& job) {
  const v1::DataSpec& data = job.data();
  v1::Output only;
  *only.mutable_label() = data.label();
  *only.mutable_loss() = job.loss();
  *only.mutable_metrics() = job.metrics();
  *only.mutable_classes() = data.classes();
  *only.mutable_class_weight() = data.class_weight();
  if (data.has_positive_class()) only.set_positive_class(data.positive_class());
  if (data.has_standardize_label())
    only.set_standardize_label(data.standardize_label());
  if (data.has_label_separator())
    only.set_label_separator(data.label_separator());
  if (data.has_weight()) only.set_weight(data.weight());
  return only;
}

// An input's values name no classes.
void SoftenLabels(v1::Loss& loss) {
  if (loss.has_cross_entropy())
    loss.mutable_cross_entropy()->set_soft_labels(true);
  if (loss.has_binary_cross_entropy())
    loss.mutable_binary_cross_entropy()->set_soft_labels(true);
  if (loss.has_focal_cross_entropy())
    loss.mutable_focal_cross_entropy()->set_soft_labels(true);
  if (loss.has_binary_focal_cross_entropy())
    loss.mutable_binary_focal_cross_entropy()->set_soft_labels(true);
}

// Puts the loss that reads an output in the same way in the place of `graph`.
JobOutput WithReading(JobOutput output) {
  output.by_graph = output.spec.loss().has_graph();
  const v1::GraphLoss asked = output.spec.loss().graph();
  v1::Loss& loss = *output.spec.mutable_loss();
  if (asked.predicts() == v1::GraphLoss::PREDICTS_NUMBERS) loss.mutable_mse();
  const bool picks_one = asked.predicts() == v1::GraphLoss::PREDICTS_CLASSES;
  if (!picks_one && asked.predicts() != v1::GraphLoss::PREDICTS_BINARY)
    return output;
  v1::CrossEntropy& entropy = picks_one ? *loss.mutable_cross_entropy()
                                        : *loss.mutable_binary_cross_entropy();
  entropy.set_soft_labels(asked.soft_labels());
  entropy.set_class_indices(asked.class_indices());
  if (asked.has_ignore_class()) entropy.set_ignore_class(asked.ignore_class());
  return output;
}

}  // namespace

std::string JobOutput::Key(std::string_view key) const {
  if (listed_at >= 0) return absl::StrCat("outputs[", listed_at, "].", key);
  const bool at_top = key.starts_with("loss") || key.starts_with("metrics");
  return absl::StrCat(at_top ? "" : "data.", key);
}

std::string JobOutput::MetricName(std::string_view metric) const {
  return absl::StrCat(spec.name(), spec.name().empty() ? "" : "_", metric);
}

std::vector<JobOutput> OutputsOf(const v1::JobSpec& job) {
  if (job.outputs().empty()) return {WithReading({OnlyOutput(job)})};
  std::vector<JobOutput> outputs;
  for (int i = 0; i < job.outputs_size(); ++i) {
    v1::Output& spec =
        outputs.emplace_back(WithReading({job.outputs(i), i})).spec;
    if (!spec.has_name()) spec.set_name(spec.input());
    if (spec.has_reconstructs()) SoftenLabels(*spec.mutable_loss());
    if (job.data().has_weight() && !spec.has_weight() &&
        spec.class_weight().empty())
      spec.set_weight(job.data().weight());
  }
  return outputs;
}

std::string LossName(const JobOutput& output) {
  return output.by_graph ? "graph" : CaseName(output.spec.loss());
}

const v1::OpGraph* GraphOfLoss(const v1::JobSpec& job) {
  if (!(job.outputs().empty() ? job.loss() : job.outputs(0).loss()).has_graph())
    return nullptr;
  for (const v1::Layer& layer : job.model()) {
    if (!layer.graph().loss().empty()) return &layer.graph();
  }
  return nullptr;
}

bool IsClassifier(const v1::Loss& loss) {
  switch (loss.kind_case()) {
    case v1::Loss::kCrossEntropy:
    case v1::Loss::kBinaryCrossEntropy:
    case v1::Loss::kFocalCrossEntropy:
    case v1::Loss::kBinaryFocalCrossEntropy:
      return true;
    case v1::Loss::kMse:
    case v1::Loss::kMae:
    case v1::Loss::kHuber:
    case v1::Loss::kQuantile:
    case v1::Loss::kPoisson:
    case v1::Loss::kCosineSimilarity:
    case v1::Loss::kInBatchSoftmax:
    case v1::Loss::kGraph:
    case v1::Loss::KIND_NOT_SET:
      break;
  }
  return false;
}

bool PicksOneClass(const v1::Loss& loss) {
  return loss.has_cross_entropy() || loss.has_focal_cross_entropy();
}

bool HasSoftLabels(const v1::Loss& loss) {
  return EntropyOptions(loss).soft_labels();
}

bool HasClassIndices(const v1::Loss& loss) {
  return EntropyOptions(loss).class_indices();
}

bool NeedsRawLabels(const v1::Loss& loss) {
  return IsClassifier(loss) || loss.has_poisson() ||
         loss.has_cosine_similarity() || loss.has_graph();
}

v1::CrossEntropy EntropyOptions(const v1::Loss& loss) {
  if (loss.has_cross_entropy()) return loss.cross_entropy();
  if (loss.has_binary_cross_entropy()) return loss.binary_cross_entropy();
  v1::CrossEntropy options;
  const v1::FocalCrossEntropy* const focal = FocalOptions(loss);
  if (focal == nullptr) return options;
  if (focal->has_from_logits()) options.set_from_logits(focal->from_logits());
  options.set_label_smoothing(focal->label_smoothing());
  options.set_soft_labels(focal->soft_labels());
  options.set_class_indices(focal->class_indices());
  if (focal->has_ignore_class())
    options.set_ignore_class(focal->ignore_class());
  return options;
}

const v1::FocalCrossEntropy* FocalOptions(const v1::Loss& loss) {
  if (loss.has_focal_cross_entropy()) return &loss.focal_cross_entropy();
  return loss.has_binary_focal_cross_entropy()
             ? &loss.binary_focal_cross_entropy()
             : nullptr;
}

}  // namespace lockstep
