// `lockstep evaluate`: prints a model's loss and metrics on labelled rows.
#include <string>
#include <vector>

#include "absl/status/status_macros.h"
#include "client/commands/command_set.h"
#include "client/commands/models/class_report.h"
#include "client/commands/shared_flags.h"
#include "client/display/output.h"
#include "client/scoring/evaluation.h"
#include "common/base/messages.h"
#include "common/job/training_rules.h"

namespace lockstep::client {
namespace {

struct EvaluateOptions {
  ScoringOptions scoring;
  std::vector<std::string> labels_from;
  bool json = false;
};

// Null unless the label has exactly two classes.
const std::string* PositiveClassOf(const v1::Label& label) {
  return label.classes().values_size() == 2
             ? &label.classes().values(PositiveIndex(label))
             : nullptr;
}

void PrintEvaluationJson(const v1::ModelInfo& info, const Evaluation& result) {
  const std::string* const positive = PositiveClassOf(info.encoding().label());
  Json object = {{"digest", info.outcome().digest()},
                 {"rows", result.rows},
                 {"unlabelled_rows", result.unlabelled_rows},
                 {"metrics", MetricsJson(result.metrics)},
                 {"positive_class", positive ? Json(*positive) : Json()}};
  AddClassesJson(info.encoding(), result, object);
  PrintJson(object);
}

void PrintEvaluation(const v1::Encoding& encoding, const Evaluation& result) {
  const std::string unit = encoding.has_window() ? "window" : "row";
  Table table = {{unit + "s", Grouped(result.rows)}};
  if (result.unlabelled_rows > 0) {
    table.push_back({"skipped", Counted(result.unlabelled_rows, unit) +
                                    " without a label"});
  }
  if (const std::string* const positive = PositiveClassOf(encoding.label()))
    table.push_back({"positive class", *positive});
  for (const v1::MetricValue& metric : result.metrics)
    table.push_back({metric.name(), NumberText(metric.value())});
  PrintTable(table);
  PrintClasses(encoding, result);
}

absl::Status Evaluate(const EvaluateOptions& options) {
  const ScoringOptions& scoring = options.scoring;
  ABSL_ASSIGN_OR_RETURN(const Model model, LoadModel(scoring.model));
  ABSL_ASSIGN_OR_RETURN(
      const auto inputs,
      InputFiles::Open(model.info, scoring.data, scoring.overrides));
  PredictorPool pool(model, scoring.threads);
  ABSL_ASSIGN_OR_RETURN(const Evaluation result,
                        EvaluateFiles(*inputs, options.labels_from, pool));
  if (options.json) {
    PrintEvaluationJson(model.info, result);
  } else {
    PrintEvaluation(model.info.encoding(), result);
  }
  return absl::OkStatus();
}

}  // namespace

void AddEvaluateCommand(CommandSet& commands) {
  auto [command, options] = commands.Add(
      "evaluate", "Compute a model's loss and metrics on labelled rows",
      Evaluate);
  AddScoringFlags(command, options.scoring);
  command
      .add_option("--labels-from", options.labels_from,
                  "The labels, if the job kept them in a second data set")
      ->type_name("DATA")
      ->allow_extra_args(false);
  AddJsonFlag(command, options.json);
  AddExamples(command, {"lockstep evaluate houses.safetensors test.csv"});
}

}  // namespace lockstep::client
