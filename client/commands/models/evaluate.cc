// `lockstep evaluate`: prints a model's loss and metrics on labelled rows.
#include <iostream>
#include <string>
#include <vector>

#include "absl/status/status_macros.h"
#include "client/commands/command_set.h"
#include "client/commands/models/class_report.h"
#include "client/commands/shared_flags.h"
#include "client/display/output.h"
#include "client/scoring/evaluation.h"
#include "common/base/messages.h"
#include "common/predict/model_input.h"

namespace lockstep::client {
namespace {

struct EvaluateOptions {
  ScoringOptions scoring;
  std::vector<std::string> labels_from;
  bool json = false;
};

void PrintEvaluationJson(const v1::ModelInfo& info, const Evaluation& result) {
  Json object = {{"digest", info.outcome().digest()},
                 {"rows", result.rows},
                 {"unlabelled_rows", result.unlabelled_rows},
                 {"metrics", MetricsJson(result.metrics)},
                 {"positive_class", nullptr}};
  const std::vector<ModelOutput> outputs =
      ModelOutputs(info.job(), info.encoding());
  for (size_t i = 0; i < outputs.size(); ++i) {
    Json classes = {{"positive_class", TextOrNull(outputs[i].PositiveClass())}};
    AddClassesJson(outputs[i], result.outputs[i], classes);
    if (outputs.size() == 1) object.update(classes);
    object["outputs"].push_back(
        {{"name", TextOrNull(outputs[i].job.spec.name())},
         {"rows", result.outputs[i].rows}});
    object["outputs"].back().update(classes);
  }
  PrintJson(object);
}

void PrintEvaluation(const v1::ModelInfo& info, const Evaluation& result) {
  const std::vector<ModelOutput> outputs =
      ModelOutputs(info.job(), info.encoding());
  const std::string unit = info.encoding().has_window() ? "window" : "row";
  Table table = {{unit + "s", Grouped(result.rows)}};
  if (result.unlabelled_rows > 0) {
    table.push_back({"skipped", Counted(result.unlabelled_rows, unit) +
                                    " without a label"});
  }
  for (size_t i = 0; i < outputs.size(); ++i) {
    const std::string of_output =
        outputs.size() == 1 ? "" : " of " + outputs[i].job.spec.name();
    if (result.outputs[i].rows < result.rows) {
      table.push_back({absl::StrCat(unit, "s with the label", of_output),
                       Grouped(result.outputs[i].rows)});
    }
    if (const std::string positive = outputs[i].PositiveClass();
        !positive.empty())
      table.push_back({"positive class" + of_output, positive});
  }
  for (const v1::MetricValue& metric : result.metrics)
    table.push_back({metric.name(), NumberText(metric.value())});
  PrintTable(table);
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (outputs.size() > 1 && !result.outputs[i].confusion.empty()) {
      std::cout << "\nThe classes of " << Printable(outputs[i].job.spec.name())
                << ":\n";
    }
    PrintClasses(outputs[i], result.outputs[i]);
  }
}

absl::Status Evaluate(const EvaluateOptions& options) {
  const ScoringOptions& scoring = options.scoring;
  ABSL_ASSIGN_OR_RETURN(Model model, LoadModel(scoring.model, Verify::kOnUse));
  ABSL_ASSIGN_OR_RETURN(
      const auto overrides,
      TakeImageOverrides(scoring.overrides, *model.info.mutable_encoding()));
  ABSL_ASSIGN_OR_RETURN(const auto inputs,
                        InputFiles::Open(model.info, scoring.data, overrides));
  PredictorPool pool(model, scoring.threads);
  ABSL_ASSIGN_OR_RETURN(const Evaluation result,
                        EvaluateFiles(*inputs, options.labels_from, pool));
  if (options.json) {
    PrintEvaluationJson(model.info, result);
  } else {
    PrintEvaluation(model.info, result);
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
