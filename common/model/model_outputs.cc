#include "common/model/model_outputs.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "common/base/messages.h"
#include "common/data/features/encoding_columns.h"
#include "common/job/training_rules.h"
#include "common/layers/op_graph.h"
#include "common/model/objective.h"
#include "glog/logging.h"

namespace lockstep {
namespace {

Metric MetricOf(const v1::Metric& metric) {
  switch (metric.kind_case()) {
    case v1::Metric::kAccuracy:
      return Metric::kAccuracy;
    case v1::Metric::kMae:
      return Metric::kMae;
    case v1::Metric::kAuc:
      return Metric::kAuc;
    case v1::Metric::kRmse:
      return Metric::kRmse;
    case v1::Metric::kR2:
      return Metric::kR2;
    case v1::Metric::kPrecision:
      return Metric::kPrecision;
    case v1::Metric::kRecall:
      return Metric::kRecall;
    case v1::Metric::kF1:
      return Metric::kF1;
    case v1::Metric::kTopKAccuracy:
      return Metric::kTopK;
    case v1::Metric::kMse:
      return Metric::kMse;
    case v1::Metric::kMicroF1:
      return Metric::kMicroF1;
    case v1::Metric::kMacroF1:
      return Metric::kMacroF1;
    case v1::Metric::kEntityF1:
      return Metric::kEntityF1;
    case v1::Metric::KIND_NOT_SET:
      break;
  }
  LOG(FATAL) << "the metric has no kind";
}

ModelOutput::Form FormOf(const v1::Output& spec, const v1::Label& label) {
  const v1::Loss& loss = spec.loss();
  if (loss.has_graph()) return ModelOutput::kValues;
  if (!IsClassifier(loss)) return ModelOutput::kNumbers;
  if (label.multiple()) return ModelOutput::kMultiLabel;
  if (label.has_tags_of()) return ModelOutput::kTags;
  if (HasClassLabels(loss)) return ModelOutput::kClass;
  return PicksOneClass(loss) && !spec.has_reconstructs()
             ? ModelOutput::kLikeliest
             : ModelOutput::kProbabilities;
}

int64_t ClassCountOf(const ModelOutput& output) {
  const v1::Loss& loss = output.job.spec.loss();
  const v1::Label& label = output.label();
  if (label.multiple()) return 2;
  if (HasClassLabels(loss)) return label.classes().values_size();
  if (HasClassIndices(loss)) return label.class_count();
  if (!PicksOneClass(loss)) return IsClassifier(loss) ? 2 : 0;
  return output.target.labels.size() == 1 && !label.shape().empty()
             ? *label.shape().rbegin()
             : output.target.count / output.steps;
}

// A lone array has its classes along its last axis.
int64_t BinaryClassesOf(const ModelOutput& output) {
  if (PicksOneClass(output.job.spec.loss())) return 1;
  const auto& shape = output.label().shape();
  return output.target.labels.size() == 1 && !shape.empty()
             ? *shape.rbegin()
             : output.target.count / output.steps;
}

OutputMeaning MeaningOf(const ModelOutput& output) {
  OutputMeaning meaning = {.loss = LossOf(output.job.spec).kind,
                           .classes = ClassCountOf(output),
                           .columns = {},
                           .soft_labels = HasSoftLabels(output.job.spec.loss()),
                           .positive = PositiveIndex(output.label()),
                           .binary_classes = BinaryClassesOf(output)};
  // As in scikit-learn, which is told all the classes only by a matrix.
  meaning.macro_counts_absent = meaning.binary_classes > 1;
  if (output.form == ModelOutput::kTags)
    meaning.tags = TagScheme(output.Classes());
  meaning.columns.reserve(output.steps * output.target.labels.size());
  for (int64_t step = 0; step < output.steps; ++step) {
    for (const v1::Label* label : output.target.labels) {
      meaning.columns.push_back(
          {label->number().scale(), ValueCountOf(*label)});
    }
  }
  if (output.form == ModelOutput::kMultiLabel)
    meaning.columns.assign(output.target.count, {});
  for (const v1::Metric& metric : output.job.spec.metrics()) {
    if (metric.has_top_k_accuracy())
      meaning.top_k = metric.top_k_accuracy().k();
    meaning.f1_counts_absent |= metric.f1().count_absent();
    if (metric.macro_f1().has_count_absent())
      meaning.macro_counts_absent = metric.macro_f1().count_absent();
  }
  return meaning;
}

}  // namespace

std::string ModelOutput::Suffix() const {
  return job.spec.name().empty() ? "" : "_" + job.spec.name();
}

std::vector<std::string> ModelOutput::Columns() const {
  std::vector<std::string> columns;
  for (const v1::Label* each : target.labels) {
    if (HasColumn(*each)) columns.push_back(each->column());
  }
  return columns;
}

std::vector<std::string> ModelOutput::Classes() const {
  if (label().has_classes()) return Names(label().classes());
  if (form == kLikeliest && !HasArrays()) return Columns();
  std::vector<std::string> indices(meaning.classes);
  for (size_t i = 0; i < indices.size(); ++i) indices[i] = absl::StrCat(i);
  return indices;
}

std::string ModelOutput::PositiveClass() const {
  return meaning.classes == 2 && form != kProbabilities && form != kMultiLabel
             ? Classes()[meaning.positive]
             : "";
}

bool ModelOutput::HasArrays() const {
  return std::ranges::any_of(target.labels, [](const v1::Label* each) {
    return !each->shape().empty() && !HasLists(*each);
  });
}

Shape ModelOutput::ValuesShape() const {
  const auto& shape = job.spec.loss().graph().shape();
  return {shape.begin(), shape.end()};
}

std::vector<ModelOutput> ModelOutputs(const v1::JobSpec& job,
                                      const v1::Encoding& encoding) {
  std::vector<JobOutput> of_job = OutputsOf(job);
  std::vector<Target> targets = TargetsOf(encoding);
  CHECK(of_job.size() == targets.size());
  std::vector<ModelOutput> outputs(targets.size());
  for (size_t i = 0; i < outputs.size(); ++i) {
    ModelOutput& output = outputs[i];
    output.job = std::move(of_job[i]);
    output.target = std::move(targets[i]);
    output.form = FormOf(output.job.spec, output.label());
    if (HasColumn(output.label()))
      output.steps = std::max<int64_t>(encoding.window().horizon(), 1);
    output.meaning = MeaningOf(output);
  }
  return outputs;
}

int64_t ValueCountOf(const v1::Label& label) {
  return ElementCount({label.shape().begin(), label.shape().end()});
}

Metrics MetricsOf(const v1::JobSpec& job, const v1::Encoding& encoding,
                  const ModelGraph& model) {
  const std::vector<OutputPlace> places = OutputPlaces(model, LossesOf(job));
  std::vector<Metrics::Output> outputs;
  for (ModelOutput& output : ModelOutputs(job, encoding)) {
    output.meaning.masked =
        places[outputs.size()].masked || output.form == ModelOutput::kTags;
    const v1::Output& spec = output.job.spec;
    std::vector<Metric> metrics(spec.metrics_size());
    std::ranges::transform(spec.metrics(), metrics.begin(), MetricOf);
    outputs.push_back({OutputMetrics(output.meaning, std::move(metrics)),
                       output.job.MetricName(""), spec.loss_weight()});
  }
  Metrics::Own own = {.batch_rows = job.batch_size()};
  if (const v1::OpGraph* const graph = GraphOfLoss(job)) {
    for (const v1::OpGraph::Term& term : graph->loss())
      own.terms.push_back(TermWithoutValues(term));
  }
  return Metrics(std::move(outputs), std::move(own));
}

absl::Status AllPaddingError(std::string_view place) {
  return BadInput(
      "%s: every label is masked or ignored, so there is no loss; check "
      "mask_zero, mask_value and ignore_class",
      place);
}

void AppendMetrics(const NamedValues& values, std::string_view prefix,
                   MetricValues& list) {
  for (const auto& [name, value] : values) {
    v1::MetricValue& metric = *list.Add();
    metric.set_name(absl::StrCat(prefix, name));
    metric.set_value(value);
  }
}

}  // namespace lockstep
