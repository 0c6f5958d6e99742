#include "common/plan/label_rules.h"

#include <optional>
#include <string>
#include <vector>

#include "absl/status/status_macros.h"
#include "common/base/messages.h"
#include "common/data/features/encoding_columns.h"
#include "common/data/features/label_encoder.h"
#include "common/data/scan/task_kinds.h"
#include "common/job/job_rules.h"
#include "common/job/training_rules.h"
#include "common/model/architecture.h"
#include "common/plan/classes.h"

namespace lockstep {
namespace {

// By default a label is standardised only if the network's last layer is
// linear, since any other activation has a range that the user chose.
absl::Status ScaleLabel(const v1::JobSpec& job,
                        const Architecture& architecture,
                        const NumberStatistics& target, v1::Scaling& scaling) {
  const v1::DataSpec& spec = job.data();
  scaling = target.Standardised();
  if (spec.has_standardize_label() ? spec.standardize_label()
                                   : architecture.ends_linear)
    return absl::OkStatus();
  scaling = target.Divided(1);
  if (scaling.mean() >= architecture.least_output &&
      scaling.mean() <= architecture.greatest_output)
    return absl::OkStatus();
  return BadInput(
      "model[%d]: the last activation gives values from %g to %g, but the "
      "label's mean is %g; remove that activation",
      LastSizedLayer(job), architecture.least_output,
      architecture.greatest_output, scaling.mean());
}

absl::StatusOr<int> FindClass(std::string_view key, const std::string& name,
                              const LabelEncoder& encoder,
                              const v1::Label& label) {
  if (const std::optional<int> index = encoder.ClassOf(name)) return *index;
  const std::vector<std::string> known = Names(label.classes());
  return BadInput("%s: %s is not a class; %sthe classes are %s", key,
                  Quoted(name), Suggestion(name, known), QuotedList(known));
}

// Returns the positive class's index, of two. Unless the job, the init_from
// model or the names say which it is, it is the rarer one.
absl::StatusOr<int> ChoosePositive(const v1::DataSpec& data,
                                   const ValueCounts& classes,
                                   const v1::Encoding& encoding) {
  const v1::Label& label = encoding.label();
  const LabelEncoder encoder(encoding);
  if (data.has_positive_class()) {
    return FindClass("data.positive_class", data.positive_class(), encoder,
                     label);
  }
  const auto& names = label.classes().values();
  if (label.has_positive_class() || !data.classes().empty() ||
      label.numbered() || IsUsualPositive(names[1], names[0]))
    return PositiveIndex(label);
  if (IsUsualPositive(names[0], names[1])) return 0;
  int64_t rows[2] = {};
  for (const v1::ValueCount& each : classes.Sorted()) {
    if (const std::optional<int> index = encoder.ClassOf(each.value()))
      rows[*index] += each.count();
  }
  return rows[0] < rows[1] ? 0 : 1;
}

absl::Status NamePositive(const v1::DataSpec& data, const ValueCounts& classes,
                          v1::Encoding& encoding) {
  const auto& names = encoding.label().classes().values();
  if (names.size() != 2) {
    if (!data.has_positive_class()) return absl::OkStatus();
    return BadInput(
        "data.positive_class: is for 2 classes, but there are %d, over which "
        "precision, recall and f1 are means; remove this key",
        names.size());
  }
  ABSL_ASSIGN_OR_RETURN(const int positive,
                        ChoosePositive(data, classes, encoding));
  encoding.mutable_label()->set_positive_class(names[positive]);
  for (v1::Label& label : *encoding.mutable_more_labels())
    label.set_positive_class(names[positive]);
  return absl::OkStatus();
}

}  // namespace

absl::Status LabelCounts::Merge(const v1::ScanResult& result) {
  rows_.Merge(result.labels());
  doubtful_.Merge(result.doubtful_labels());
  changes_ += result.label_changes();
  return rows_.overflows() ? TooManyClassesError() : absl::OkStatus();
}

absl::Status LabelCounts::Finish(const v1::DataSpec& spec, bool merge_spellings,
                                 v1::Plan& plan) {
  ABSL_RETURN_IF_ERROR(CheckDoubtfulLabels(doubtful_, rows_));
  const std::vector listed(spec.classes().begin(), spec.classes().end());
  const std::string joined = rows_.JoinSpellings(merge_spellings, listed);
  if (!joined.empty()) plan.add_notes(SpellingsNote(spec.label(0), joined));
  return absl::OkStatus();
}

bool LabelCounts::AreSorted(double rows) const {
  double expected = rows;
  for (const v1::ValueCount& each : rows_.Sorted())
    expected -= each.count() / rows * each.count();
  return rows_.size() > 0 && changes_ < expected / 10;
}

absl::Status FitLabel(const v1::JobSpec& job, const ValueCounts& classes,
                      absl::Span<const NumberStatistics> targets,
                      v1::Encoding& encoding) {
  ABSL_ASSIGN_OR_RETURN(const Architecture architecture,
                        BuildArchitecture(job, encoding));
  std::vector<std::string> names;
  for (const v1::ValueCount& each : classes.Sorted())
    names.push_back(each.value());
  for (int i = 0; i < job.data().label_size(); ++i) {
    v1::Label& label =
        i == 0 ? *encoding.mutable_label() : *encoding.add_more_labels();
    label.set_column(job.data().label(i));
    ABSL_RETURN_IF_ERROR(IsClassifier(job)
                             ? OrderClasses(job, names,
                                            architecture.model.output().count(),
                                            label)
                             : ScaleLabel(job, architecture, targets[i],
                                          *label.mutable_number()));
  }
  return absl::OkStatus();
}

absl::Status WeighClasses(const v1::JobSpec& job, const ValueCounts& classes,
                          v1::Plan& plan) {
  ABSL_RETURN_IF_ERROR(
      NamePositive(job.data(), classes, *plan.mutable_encoding()));
  const auto& asked = job.data().class_weight();
  if (asked.empty()) return absl::OkStatus();
  const auto& names = plan.encoding().label().classes().values();
  const LabelEncoder encoder(plan.encoding());
  plan.mutable_class_weights()->resize(names.size(), 1);
  if (!asked[0].has_weight()) {
    // "balanced" gives each class the same total weight.
    const ValueCounts::List counts = classes.Sorted();
    double rows = 0;
    for (const v1::ValueCount& each : counts) rows += each.count();
    for (const v1::ValueCount& each : counts) {
      plan.set_class_weights(*encoder.ClassOf(each.value()),
                             rows / classes.size() / each.count());
    }
    return absl::OkStatus();
  }
  std::vector<bool> given(names.size());
  for (const v1::ClassWeight& each : asked) {
    ABSL_ASSIGN_OR_RETURN(const int index,
                          FindClass("data.class_weight", each.name(), encoder,
                                    plan.encoding().label()));
    if (given[index]) {
      return BadInput("data.class_weight: %s is listed twice",
                      Quoted(each.name()));
    }
    given[index] = true;
    plan.set_class_weights(index, each.weight());
  }
  return absl::OkStatus();
}

}  // namespace lockstep
