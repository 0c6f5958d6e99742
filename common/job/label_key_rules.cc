#include "common/job/label_key_rules.h"

#include <algorithm>
#include <set>
#include <string>
#include <vector>

#include "absl/status/status_macros.h"
#include "common/base/messages.h"
#include "common/job/job_rules.h"
#include "common/job/label_lists.h"
#include "common/job/outputs.h"

namespace lockstep {
namespace {

absl::Status CheckReconstruction(const JobOutput& output,
                                 const DataConfig& config) {
  const v1::Output& spec = output.spec;
  const std::string key = output.Key("reconstructs");
  std::vector<std::string> names;
  names.reserve(config.inputs.size());
  for (const InputConfig& input : config.inputs)
    names.push_back(input.spec.name());
  const auto named = std::ranges::find(names, spec.reconstructs());
  if (named == names.end()) {
    return BadInput("%s: no input is named %s; %sthe inputs are %s", key,
                    Quoted(spec.reconstructs()),
                    Suggestion(spec.reconstructs(), names), QuotedList(names));
  }
  const InputConfig& input = config.inputs[named - names.begin()];
  const bool vectors = input.spec.text().has_encoder();
  if (input.spec.has_ids() || input.id_limit() > 0 ||
      (input.spec.has_text() && !vectors)) {
    return BadInput(
        "%s: the input %s holds ids, whose differences mean nothing; name an "
        "input of features",
        key, Quoted(*named));
  }
  if (PicksOneClass(spec.loss()) ||
      (vectors && input.range != v1::Label::RANGE_ANY)) {
    return BadInput(
        "%s: %s cannot give back the values of the input %s; use mse%s",
        output.Key("loss"), CaseName(spec.loss()), Quoted(*named),
        vectors ? "" : ", or binary_cross_entropy for values from 0 to 1");
  }
  if (!spec.standardize_label()) return absl::OkStatus();
  return BadInput(
      "%s: the input's own keys scale what is reconstructed; remove this key",
      output.Key("standardize_label"));
}

absl::Status CheckLabelColumns(const JobOutput& output,
                               const v1::DataSpec& data) {
  const std::set<std::string_view> ignored(data.ignore().begin(),
                                           data.ignore().end());
  std::set<std::string_view> labels;
  for (const std::string& label : output.spec.label()) {
    if (ignored.contains(label) && !data.has_window()) {
      return BadInput("data.ignore: %s is the label; remove it from this list",
                      Quoted(label));
    }
    if (!labels.insert(label).second) {
      return BadInput("%s: %s is listed twice", output.Key("label"),
                      Quoted(label));
    }
  }
  return absl::OkStatus();
}

// Completes "the loss ...", for a loss whose labels name no classes.
std::string WithoutClasses(const v1::Loss& loss) {
  if (HasClassIndices(loss)) return CaseName(loss) + " has class_indices";
  return CaseName(loss) +
         (HasSoftLabels(loss) ? " has soft labels" : " predicts a number");
}

absl::Status CheckClassIndices(const JobOutput& output) {
  const v1::Loss& loss = output.spec.loss();
  const v1::CrossEntropy entropy = EntropyOptions(loss);
  const std::string key = output.Key("loss") + "." + CaseName(loss);
  if (entropy.class_indices() && !PicksOneClass(loss)) {
    return BadInput(
        "%s.class_indices: is for classes that exclude each other; for an "
        "array of 0 and 1, set soft_labels: true in its place",
        key);
  }
  if (entropy.class_indices() && entropy.soft_labels() &&
      !output.spec.has_reconstructs()) {
    return BadInput(
        "%s.class_indices: cannot be used with soft_labels; keep one", key);
  }
  if (!entropy.has_ignore_class() || entropy.class_indices())
    return absl::OkStatus();
  return BadInput(
      "%s.ignore_class: is for an array of class_indices; to skip whole rows, "
      "leave their label empty",
      key);
}

absl::Status CheckClassKeys(const JobOutput& output, int64_t horizon) {
  const v1::Output& spec = output.spec;
  const v1::Loss& loss = spec.loss();
  if (NeedsRawLabels(loss) && spec.standardize_label()) {
    return BadInput("%s: %s cannot be standardised; remove this key",
                    output.Key("standardize_label"),
                    HasClassLabels(loss)
                        ? "classes"
                        : "the labels of the loss " + CaseName(loss));
  }
  if (!HasClassLabels(loss) &&
      (!spec.classes().empty() || spec.has_positive_class())) {
    const bool listed = !spec.classes().empty();
    return BadInput("%s: the loss %s; %sremove this key",
                    output.Key(listed ? "classes" : "positive_class"),
                    WithoutClasses(loss),
                    IsClassifier(loss) ? ""
                    : listed           ? "use cross_entropy, or "
                                       : "use binary_cross_entropy, or ");
  }
  const int64_t picks = horizon * (HasSoftLabels(loss) ? 1 : spec.label_size());
  if (!PicksOneClass(loss) || picks <= 1) return absl::OkStatus();
  if (horizon > 1 && !HasClassLabels(loss)) {
    return BadInput(
        "%s: %s gives one row's classes, but data.window.horizon asks for %d; "
        "set that to 1",
        output.Key("loss"), CaseName(loss), horizon);
  }
  if (HasClassIndices(loss)) {
    return BadInput(
        "%s: class_indices are one column of arrays, but there are %d columns; "
        "join them into a list",
        output.Key("label"), picks);
  }
  return BadInput(
      "%s: %s picks one class for a row, but each has %d labels; use "
      "binary_cross_entropy if each is yes or no%s",
      output.Key("loss"), CaseName(loss), picks,
      horizon > 1 ? ""
                  : ", or set its soft_labels: true if they are the classes' "
                    "probabilities");
}

absl::Status CheckWeightKeys(const JobOutput& output, const OutputConfig& own,
                             const v1::DataSpec& data) {
  const v1::Output& spec = output.spec;
  if (spec.has_weight() &&
      (std::ranges::count(spec.label(), spec.weight()) > 0 ||
       std::ranges::count(data.features(), spec.weight()) > 0)) {
    return BadInput("%s: %s is also the label or a feature", own.weight_key,
                    Quoted(spec.weight()));
  }
  if (spec.class_weight().empty()) return absl::OkStatus();
  const std::string key = output.Key("class_weight");
  const std::string weight = output.Key("weight");
  if (spec.has_weight())
    return BadInput("%s: cannot be used with %s; keep one", key, weight);
  if (!own.has_classes) {
    return BadInput("%s: the loss %s, which %s no classes; use %s", key,
                    WithoutClasses(spec.loss()),
                    IsClassifier(spec.loss()) ? "name" : "has", weight);
  }
  if (spec.label_size() * data.window().horizon() > 1)
    return BadInput("%s: needs one label for each row; use %s", key, weight);
  const v1::ClassWeight& first = spec.class_weight(0);
  if (first.has_weight() || first.name() == "balanced") return absl::OkStatus();
  return BadInput(
      "%s: must be `balanced`, or a map from classes to weights such as "
      "{fraud: 20}",
      key);
}

}  // namespace

absl::Status CheckLabelKeys(const v1::JobSpec& job, const DataConfig& config) {
  const v1::DataSpec& data = job.data();
  const std::vector<JobOutput> outputs = OutputsOf(job);
  for (size_t i = 0; i < outputs.size(); ++i) {
    const JobOutput& output = outputs[i];
    ABSL_RETURN_IF_ERROR(CheckClassIndices(output));
    if (output.spec.has_reconstructs())
      ABSL_RETURN_IF_ERROR(CheckReconstruction(output, config));
    ABSL_RETURN_IF_ERROR(CheckClassKeys(output, data.window().horizon()));
    ABSL_RETURN_IF_ERROR(CheckLabelLists(output, config.outputs[i].lists));
    ABSL_RETURN_IF_ERROR(CheckLabelColumns(output, data));
    ABSL_RETURN_IF_ERROR(CheckWeightKeys(output, config.outputs[i], data));
  }
  if (!data.has_weight() || std::ranges::count(config.outputs, data.weight(),
                                               &OutputConfig::weight) > 0)
    return absl::OkStatus();
  return BadInput(
      "data.weight: no output uses it, since each has its own weight or "
      "class_weight; remove it, and list %s under data.ignore",
      Quoted(data.weight()));
}

}  // namespace lockstep
