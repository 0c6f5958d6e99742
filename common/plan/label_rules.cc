#include "common/plan/label_rules.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/numbers.h"
#include "common/base/messages.h"
#include "common/data/features/encoding_columns.h"
#include "common/data/features/label_encoder.h"
#include "common/data/scan/task_kinds.h"
#include "common/data/spec/input_specs.h"
#include "common/data/spec/texts.h"
#include "common/job/data_needs.h"
#include "common/job/label_lists.h"
#include "common/job/training_rules.h"
#include "common/model/architecture.h"
#include "common/plan/classes.h"

namespace lockstep {
namespace {

// The labels of one output.
std::vector<v1::Label*> LabelsOfOutput(v1::Encoding& encoding, int output) {
  std::vector<v1::Label*> labels = MutableLabelsOf(encoding);
  std::erase_if(labels, [&](const v1::Label* label) {
    return label->output() != output;
  });
  return labels;
}

int ReconstructedInput(const v1::JobSpec& job, const v1::Output& output) {
  const std::vector<v1::InputSpec> inputs = InputsOf(job.data());
  return std::ranges::find(inputs, output.reconstructs(),
                           &v1::InputSpec::name) -
         inputs.begin();
}

// The shape in which the layers get that input.
Shape ReconstructedShape(const v1::JobSpec& job, int input,
                         const v1::Encoding& encoding) {
  const v1::InputSpec spec = InputsOf(job.data())[input];
  const Shape asked(spec.shape().begin(), spec.shape().end());
  const Shape own = NetworkInputs(encoding)[input].shape;
  return !asked.empty() && ElementCount(asked) == ElementCount(own) ? asked
                                                                    : own;
}

// The shape of `multiple` labels follows once their classes are known.
void DeclareLists(const LabelLists& lists, v1::Encoding& encoding,
                  v1::Label& label) {
  if (!lists.separator.empty()) label.set_separator(lists.separator);
  if (lists.multiple) label.set_multiple(true);
  for (v1::TextEncoding* const text : MutableTextsOf(encoding)) {
    if (text->input() != lists.tags_of) continue;
    text->set_tagged(true);
    label.set_tags_of(lists.tags_of);
    label.add_shape(TokenSteps(*text));
  }
}

// Adds the labels with all that the network's shape depends on.
void DeclareLabels(const v1::JobSpec& job,
                   absl::Span<const LabelCounts> outputs,
                   absl::Span<const LabelFit> numbers, v1::Encoding& encoding) {
  for (int i = 0; i < std::ssize(outputs); ++i) {
    const v1::Output& spec = outputs[i].output().spec;
    for (int j = 0; j < std::max(spec.label_size(), 1); ++j) {
      v1::Label& label =
          i + j == 0 ? *encoding.mutable_label() : *encoding.add_more_labels();
      if (i > 0) label.set_output(i);
      SetLabelRange(spec.loss(), label);
      Shape shape;
      if (spec.has_reconstructs()) {
        label.set_reconstructs(spec.reconstructs());
        shape =
            ReconstructedShape(job, ReconstructedInput(job, spec), encoding);
      } else if (!HasLabel(spec)) {
        label.set_absent(true);
      } else {
        label.set_column(spec.label(j));
        DeclareLists(outputs[i].lists(), encoding, label);
        if (HasClassLabels(spec.loss())) continue;
        shape = numbers.front().shape();
        numbers.remove_prefix(1);
      }
      label.mutable_shape()->Add(shape.begin(), shape.end());
    }
  }
}

// By default a label is standardised only if the output's last layer is linear,
// since any other activation has a range that the user chose.
absl::Status ScaleLabel(const JobOutput& output, const OutputEnd& end,
                        const NumberStatistics& target, v1::Label& label) {
  const v1::Output& spec = output.spec;
  if (target.count() == 0) {
    return BadInput(
        "%s: only validation rows have a value in the column %s; label more "
        "rows, or change data.validation_split",
        output.Key("label"), Quoted(label.column()));
  }
  v1::Scaling& scaling = *label.mutable_number();
  if (!NeedsRawLabels(spec.loss()) &&
      (spec.has_standardize_label() ? spec.standardize_label() : end.linear)) {
    scaling = target.Standardised();
    return absl::OkStatus();
  }
  scaling = target.Divided(1);
  // Logits and directions are not on the labels' scale.
  if (IsClassifier(spec.loss()) || spec.loss().has_cosine_similarity() ||
      (scaling.mean() >= end.least && scaling.mean() <= end.greatest))
    return absl::OkStatus();
  return BadInput(
      "%s: the last activation gives values from %g to %g, but the label's "
      "mean is %g; remove that activation",
      end.key, end.least, end.greatest, scaling.mean());
}

// Half of the standardised values are negative, and some are large.
absl::Status CheckCanReconstruct(const v1::JobSpec& job, int input,
                                 const OutputEnd& end,
                                 const v1::Encoding& encoding) {
  const auto is_scaled = [&](const v1::Feature& feature) {
    return feature.input() == input &&
           (feature.has_number() || feature.has_vector());
  };
  if (std::isinf(end.least) ||
      !AsksToStandardise(InputsOf(job.data())[input]) ||
      std::ranges::none_of(encoding.features(), is_scaled))
    return absl::OkStatus();
  return BadInput(
      "%s: the last activation gives values from %g to %g, but the input that "
      "it reconstructs is standardised; remove that activation, or set "
      "%s.divide_by",
      end.key, end.least, end.greatest, InputKey(job.data(), input));
}

absl::StatusOr<int> FindClass(std::string_view key, const std::string& name,
                              const CategoryIndex& index,
                              const v1::Label& label) {
  if (const std::optional<int> found = index.Find(name)) return *found;
  const std::vector<std::string> known = Names(label.classes());
  return BadInput("%s: %s is not a class; %sthe classes are %s", key,
                  Quoted(name), Suggestion(name, known), QuotedList(known));
}

// Returns the positive class's index, of two. Unless the job, the init_from
// model or the names say which it is, it is the rarer one.
absl::StatusOr<int> ChoosePositive(const LabelCounts& counts,
                                   const CategoryIndex& index,
                                   const v1::Label& label) {
  const v1::Output& spec = counts.output().spec;
  if (spec.has_positive_class()) {
    return FindClass(counts.output().Key("positive_class"),
                     spec.positive_class(), index, label);
  }
  const auto& names = label.classes().values();
  if (label.has_positive_class() || !spec.classes().empty() ||
      label.numbered() || IsUsualPositive(names[1], names[0]))
    return PositiveIndex(label);
  if (IsUsualPositive(names[0], names[1])) return 0;
  int64_t rows[2] = {};
  for (const v1::ValueCount& each : counts.rows().Sorted()) {
    if (const std::optional<int> found = index.Find(each.value()))
      rows[*found] += each.count();
  }
  return rows[0] < rows[1] ? 0 : 1;
}

absl::Status NamePositive(const LabelCounts& counts, const CategoryIndex& index,
                          absl::Span<v1::Label* const> labels) {
  const auto& names = labels[0]->classes().values();
  if (labels[0]->multiple()) {
    if (!counts.output().spec.has_positive_class()) return absl::OkStatus();
    return BadInput(
        "%s: is for 2 classes that exclude each other, but a row has several "
        "labels; remove this key",
        counts.output().Key("positive_class"));
  }
  if (names.size() != 2) {
    if (!counts.output().spec.has_positive_class()) return absl::OkStatus();
    return BadInput(
        "%s: is for 2 classes, but there are %d, over which precision, recall "
        "and f1 are means; remove this key",
        counts.output().Key("positive_class"), names.size());
  }
  ABSL_ASSIGN_OR_RETURN(const int positive,
                        ChoosePositive(counts, index, *labels[0]));
  for (v1::Label* const label : labels)
    label->set_positive_class(names[positive]);
  return absl::OkStatus();
}

absl::Status SetClassWeights(const LabelCounts& counts,
                             const CategoryIndex& index, v1::Label& label) {
  const auto& asked = counts.output().spec.class_weight();
  if (asked.empty()) return absl::OkStatus();
  label.mutable_class_weights()->resize(label.classes().values_size(), 1);
  if (!asked[0].has_weight()) {
    // "balanced" gives each class the same total weight. Of several labels, it
    // does so for the rows with a class and those without.
    const ValueCounts::List classes = counts.rows().Sorted();
    double rows = 0;
    for (const v1::ValueCount& each : classes) rows += each.count();
    for (const v1::ValueCount& each : classes) {
      const double total =
          label.multiple()
              ? std::max<double>(counts.labelled_rows() - each.count(), 1)
              : rows / classes.size();
      label.set_class_weights(*index.Find(each.value()), total / each.count());
    }
    return absl::OkStatus();
  }
  const std::string key = counts.output().Key("class_weight");
  std::vector<bool> given(label.class_weights_size());
  for (const v1::ClassWeight& each : asked) {
    ABSL_ASSIGN_OR_RETURN(const int found,
                          FindClass(key, each.name(), index, label));
    if (given[found])
      return BadInput("%s: %s is listed twice", key, Quoted(each.name()));
    given[found] = true;
    label.set_class_weights(found, each.weight());
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status LabelCounts::Merge(const v1::LabelSurvey& survey) {
  labelled_rows_ += survey.rows();
  rows_.Merge(survey.classes());
  doubtful_.Merge(survey.doubtful());
  changes_ += survey.changes();
  list_rows_ += survey.multiple_rows();
  return rows_.overflows() ? TooManyClassesError(output_.Key("label"))
                           : absl::OkStatus();
}

absl::Status LabelCounts::Finish(bool merge_spellings, v1::Plan& plan) {
  const v1::Output& spec = output_.spec;
  if (!HasLabel(spec)) return absl::OkStatus();
  ABSL_RETURN_IF_ERROR(CheckDoubtfulLabels(doubtful_, rows_));
  if (labelled_rows_ == 0) {
    return BadInput("data.train: no row has a value in the label column %s",
                    Quoted(spec.label(0)));
  }
  const std::vector listed(spec.classes().begin(), spec.classes().end());
  const std::string joined = rows_.JoinSpellings(merge_spellings, listed);
  if (!joined.empty()) plan.add_notes(SpellingsNote(spec.label(0), joined));
  if (list_rows_ == 0 && !InsistsOnLists(spec)) lists_ = {};
  if (lists_.has_any()) return FinishLists(plan);
  if (const std::string several = FindJoinedLabels(Names());
      !several.empty() && PicksOneClass(spec.loss())) {
    plan.add_notes(absl::StrFormat(
        "column %s: %s is read as one class; if it is several labels, use "
        "binary_cross_entropy with a unit for each class",
        Quoted(spec.label(0)), Quoted(several)));
  }
  return absl::OkStatus();
}

absl::Status LabelCounts::FinishLists(v1::Plan& plan) {
  const v1::Output& spec = output_.spec;
  const std::string column = Quoted(spec.label(0));
  const std::vector<std::string> names = Names();
  if (names.empty()) {
    return BadInput("data.train: every list in the label column %s is empty",
                    column);
  }
  if (lists_.has_tags()) {
    const auto is_number = [](const std::string& name) {
      int64_t number = 0;
      return absl::SimpleAtoi(name, &number);
    };
    if (spec.classes().empty() && std::ranges::all_of(names, is_number)) {
      plan.add_notes(absl::StrFormat(
          "column %s: the tags are numbers, so each but 0 is a type of entity "
          "of its own; if they stand for tags such as B-PER and I-PER, list "
          "those under %s",
          column, output_.Key("classes")));
    }
    return absl::OkStatus();
  }
  // This is how one-hot vectors of two classes read as lists.
  if (names.size() > 1 && rows_.Sorted().rbegin()->count() == labelled_rows_) {
    return BadInput(
        "%s: every row has all the classes %s, so there is nothing to tell "
        "apart; if a cell has a 0 or a 1 for each class, set the loss's "
        "soft_labels: true",
        output_.Key("label"), QuotedList(names));
  }
  if (const int64_t skipped = plan.train().unlabelled_rows(); skipped > 0) {
    plan.add_notes(absl::StrFormat(
        "column %s: an empty cell is a missing label, so training skips %s; "
        "write [] for a row that has none of the classes",
        column, Counted(skipped, "row")));
  }
  return absl::OkStatus();
}

std::vector<std::string> LabelCounts::Names() const {
  std::vector<std::string> names;
  for (const v1::ValueCount& each : rows_.Sorted())
    names.push_back(each.value());
  return names;
}

bool LabelCounts::AreSorted() const {
  const double rows = labelled_rows_;
  double expected = rows;
  for (const v1::ValueCount& each : rows_.Sorted())
    expected -= each.count() / rows * each.count();
  return output_.spec.label_size() == 1 && !lists_.has_any() &&
         rows_.size() > 0 && changes_ < expected / 10;
}

absl::Status FitLabels(const v1::JobSpec& job,
                       absl::Span<const LabelCounts> outputs,
                       absl::Span<const LabelFit> numbers,
                       v1::Encoding& encoding) {
  for (const LabelFit& label : numbers)
    ABSL_RETURN_IF_ERROR(label.summary().Check(job.data().csv()));
  DeclareLabels(job, outputs, numbers, encoding);
  ABSL_ASSIGN_OR_RETURN(const Architecture architecture,
                        BuildArchitecture(job, encoding));
  for (int i = 0; i < std::ssize(outputs); ++i) {
    const JobOutput& output = outputs[i].output();
    const OutputEnd& end = architecture.ends[i];
    if (output.spec.has_reconstructs()) {
      ABSL_RETURN_IF_ERROR(CheckCanReconstruct(
          job, ReconstructedInput(job, output.spec), end, encoding));
    }
    if (!HasLabel(output.spec)) continue;
    const std::vector<std::string> names = outputs[i].Names();
    const std::vector<v1::Label*> labels = LabelsOfOutput(encoding, i);
    const Value logits = architecture.model.outputs()[i];
    if (HasClassIndices(output.spec.loss()))
      labels[0]->set_class_count(static_cast<int32_t>(logits.size(-1)));
    if (!HasClassLabels(output.spec.loss())) {
      for (v1::Label* const label : labels) {
        ABSL_RETURN_IF_ERROR(ScaleLabel(
            output, end, numbers.front().summary().statistics(), *label));
        numbers.remove_prefix(1);
      }
      continue;
    }
    for (v1::Label* const label : labels) {
      ABSL_RETURN_IF_ERROR(OrderClasses(output, job.data().csv(), names,
                                        logits.size(-1), end.key, *label));
      if (label->multiple()) label->add_shape(logits.size(-1));
    }
    if (MergesClassSpellings(job.data(), output.spec))
      labels[0]->mutable_classes()->set_merge_spellings(true);
  }
  return absl::OkStatus();
}

absl::Status WeighClasses(absl::Span<const LabelCounts> outputs,
                          v1::Encoding& encoding) {
  for (int i = 0; i < std::ssize(outputs); ++i) {
    const std::vector<v1::Label*> labels = LabelsOfOutput(encoding, i);
    const CategoryIndex index = ClassIndexOf(*labels[0], encoding.version());
    ABSL_RETURN_IF_ERROR(NamePositive(outputs[i], index, labels));
    ABSL_RETURN_IF_ERROR(SetClassWeights(outputs[i], index, *labels[0]));
  }
  return absl::OkStatus();
}

}  // namespace lockstep
