// `lockstep check`: makes the first pass over a job's data in this process, and
// shows the plan that a run would get. It trains nothing.
#include <iostream>
#include <map>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "client/commands/command_set.h"
#include "client/commands/shared_flags.h"
#include "client/commands/training/first_rows.h"
#include "client/display/model_report.h"
#include "client/display/progress_bar.h"
#include "client/runs/submission.h"
#include "common/base/messages.h"
#include "common/data/paths/limits.h"
#include "common/job/job_rules.h"
#include "common/job/training_rules.h"
#include "common/model/architecture.h"
#include "common/model/model_outputs.h"
#include "common/model/objective.h"
#include "common/os/resource_limits.h"
#include "common/plan/inheritance.h"
#include "common/plan/planner.h"

namespace lockstep::client {
namespace {

struct CheckOptions {
  SubmissionOptions submission;
  int show_rows = 0;
  bool show_kernels = false;
  bool json = false;
};

// Groups the CSV files by the settings that were detected in them, such as the
// delimiter.
Json DetectedCsvKeys(const v1::Plan& plan) {
  std::map<Json, std::vector<std::string>> files;
  for (const v1::DataFiles* set :
       {&plan.train(), &plan.validation(), &plan.train_labels(),
        &plan.validation_labels()}) {
    for (const v1::DataFile& file : set->files()) {
      Json keys = Json::object();
      if (file.csv().has_delimiter())
        keys["delimiter"] = file.csv().delimiter();
      if (file.csv().has_decimal()) keys["decimal"] = file.csv().decimal();
      if (file.csv().has_skip_rows())
        keys["skip_rows"] = file.csv().skip_rows();
      if (file.csv().backslash_escapes()) keys["backslash_escapes"] = true;
      if (file.csv().total_row()) keys["total_row"] = true;
      if (!keys.empty()) files[keys].push_back(file.path());
    }
  }
  Json list = Json::array();
  for (const auto& [keys, paths] : files)
    list.push_back({{"csv", keys}, {"files", paths}});
  return list;
}

// An object from each class to its weight in training. It may be empty.
Json ClassWeightsJson(const v1::Label& label) {
  Json weights = Json::object();
  for (int i = 0; i < label.class_weights_size(); ++i)
    weights[label.classes().values(i)] = label.class_weights(i);
  return weights;
}

// Adds what only the plan knows to the `outputs` of DesignJson().
void AddOutputsData(const v1::Plan& plan, Json& outputs) {
  const std::vector<Target> targets = TargetsOf(plan.encoding());
  for (int i = 0; i < std::ssize(targets); ++i) {
    outputs[i]["class_weights"] = ClassWeightsJson(*targets[i].labels[0]);
    outputs[i]["labelled_rows"] =
        i < plan.output_rows_size() ? Json(plan.output_rows(i)) : Json();
  }
}

Json DataJson(const v1::JobSpec& job, const v1::Plan& plan) {
  return {{"files", plan.train().files_size() + plan.validation().files_size()},
          {"rows", plan.train_rows()},
          {"validation_rows", plan.validation_rows()},
          {"unlabelled_rows", plan.train().unlabelled_rows() +
                                  plan.validation().unlabelled_rows()},
          {"broken_rows",
           plan.train().broken_rows() + plan.validation().broken_rows()},
          {"steps_per_epoch", StepsPerEpoch(job, plan.train_rows())},
          {"series", plan.has_series() ? Json(plan.series()) : Json()},
          {"lanes", plan.lanes()},
          {"streamed", plan.has_streaming()},
          {"class_weights", ClassWeightsJson(plan.encoding().label())},
          {"notes", AllNotes(job, plan)},
          {"detected", DetectedCsvKeys(plan)}};
}

// "2 files", or "2 folders of images".
std::string FilesText(const v1::Plan& plan) {
  int64_t tables = 0;
  int64_t folders = 0;
  for (const v1::DataFiles* set : {&plan.train(), &plan.validation()}) {
    for (const v1::DataFile& file : set->files())
      ++(file.has_images() ? folders : tables);
  }
  if (folders == 0) return Counted(tables, "file");
  return absl::StrCat(tables > 0 ? Counted(tables, "file") + " and " : "",
                      Counted(folders, "folder"), " of images");
}

void PrintFiles(const v1::JobSpec& job, const v1::Plan& plan,
                const Json& data) {
  std::cout << absl::StrFormat(
      "%s: %s for training and %s for validation; %s skipped for lack of a "
      "label.\n",
      FilesText(plan), Counted(plan.train_rows(), ExampleName(job)),
      Grouped(plan.validation_rows()), Grouped(data["unlabelled_rows"]));
  for (const Json& each : data["detected"]) {
    const size_t others = each["files"].size() - 1;
    std::cout << absl::StrFormat(
        "%s%s: read as data.csv: %s\n",
        Printable(each["files"][0].get<std::string>()),
        others > 0 ? " and " + Counted(others, "other") : "",
        each["csv"].dump());
  }
  if (const v1::DataSpec& spec = job.data(); spec.has_labels_from()) {
    std::cout << absl::StrFormat(
        "The labels come from %s, paired by position%s.\n",
        Counted(plan.train_labels().files_size() +
                    plan.validation_labels().files_size(),
                "other file"),
        spec.labels_from().has_key()
            ? " and verified by " + Quoted(spec.labels_from().key())
            : " alone");
  }
  if (plan.has_series())
    std::cout << "data.train has " << Grouped(plan.series()) << " series.\n";
  const v1::Streaming& sizes = plan.streaming();
  std::cout << (plan.has_streaming()
                    ? absl::StrFormat(
                          "The rows are streamed, and shuffled %s at a time "
                          "from %d places.\n\n",
                          Grouped(sizes.slice_rows() *
                                  sizes.strands_per_lane() * plan.lanes()),
                          sizes.strands_per_lane() * plan.lanes())
                    : "The rows are held in memory.\n\n");
}

void PrintClassWeights(const ModelOutput& output) {
  const v1::Label& label = output.label();
  if (label.class_weights().empty()) return;
  std::vector<std::string> weights(std::min(label.class_weights_size(), 20));
  for (int i = 0; i < std::ssize(weights); ++i) {
    weights[i] = absl::StrFormat("%s by %g", Quoted(label.classes().values(i)),
                                 label.class_weights(i));
  }
  const std::string& name = output.job.spec.name();
  std::cout << "In training " << (name.empty() ? "it" : Printable(name))
            << " is weighted: " << absl::StrJoin(weights, ", ")
            << (std::ssize(weights) < label.class_weights_size() ? ", ...\n"
                                                                 : ".\n");
}

void PrintSteps(const v1::JobSpec& job, const v1::Plan& plan) {
  const std::vector<ModelOutput> outputs = ModelOutputs(job, plan.encoding());
  if (!job.outputs().empty()) std::cout << '\n';
  for (int i = 0; i < plan.output_rows_size(); ++i) {
    std::cout << "data.train has the label of "
              << Printable(outputs[i].job.spec.name()) << " in "
              << Counted(plan.output_rows(i), "row") << ".\n";
  }
  for (const ModelOutput& output : outputs) PrintClassWeights(output);
  std::cout << absl::StrFormat(
      "An epoch has %s of up to %s.\nWith %s, the job can use up to %s.\n",
      Counted(StepsPerEpoch(job, plan.train_rows()), "step"),
      Counted(job.batch_size(), ExampleName(job)),
      Counted(plan.lanes(), "lane"), Counted(plan.lanes(), "worker"));
}

// The fused steps of training, in the three parts of its program.
absl::StatusOr<Json> KernelsJson(const v1::JobSpec& job, const v1::Plan& plan,
                                 const ModelGraph& model) {
  ABSL_ASSIGN_OR_RETURN(const StepPrograms programs,
                        StepPrograms::Of(model, TrainingOptions(job, plan)));
  const auto names = [](const std::vector<graph::Step>& steps) {
    Json list = Json::array();
    for (const graph::Step& step : steps) list.push_back(step.name);
    return list;
  };
  return Json{{"before", names(programs.training.before)},
              {"rows", names(programs.training.rows)},
              {"after", names(programs.training.after)}};
}

void PrintKernels(const Json& kernels) {
  for (const auto& [part, title] :
       {std::pair("before", "on the weights, before the rows"),
        {"rows", "on the rows"},
        {"after", "after the all-reduce"}}) {
    if (kernels[part].empty()) continue;
    std::cout << "\nThe kernels of a step " << title << ":\n"
              << absl::StrJoin(kernels[part].get<std::vector<std::string>>(),
                               "\n")
              << '\n';
  }
}

absl::Status RunCheck(const CheckOptions& options) {
  ABSL_ASSIGN_OR_RETURN(const Submission submission,
                        PrepareSubmission(options.submission));
  const v1::SubmitRequest& request = submission.request;
  const v1::JobSpec& job = request.job();
  Storage::Options sources;
  *sources.upload.mutable_encoder() = request.upload().encoder();
  const Storage storage(sources);
  ProgressBar bar(std::cerr, TerminalColumns());
  const absl::StatusOr<v1::Plan> plan = MakePlan(
      storage, job, request.model(), std::min(UsableCores(), kMaxReaders),
      [&](const v1::FirstPassProgress& progress) {
        bar.ShowStage(Printable(progress.stage()), progress.share(),
                      absl::Now());
      });
  bar.Erase();
  ABSL_RETURN_IF_ERROR(submission.job.Locate(plan.status()));
  ABSL_ASSIGN_OR_RETURN(const Architecture architecture,
                        BuildArchitecture(job, plan->encoding()));
  if (job.has_init_from()) {
    ABSL_RETURN_IF_ERROR(submission.job.Locate(
        FirstWeights(submission.initial_model, job, plan->encoding())
            .status()));
  }
  ABSL_ASSIGN_OR_RETURN(const Json rows, FirstRows(storage, submission, *plan,
                                                   options.show_rows));
  const Json data = DataJson(job, *plan);
  Json kernels;
  if (options.show_kernels) {
    ABSL_ASSIGN_OR_RETURN(kernels, KernelsJson(job, *plan, architecture.model));
  }

  if (options.json) {
    Json object = DesignJson(job, plan->encoding(), architecture.model);
    object.update(data);
    AddOutputsData(*plan, object["outputs"]);
    if (!rows.empty()) object["first_rows"] = rows;
    if (options.show_kernels) object["kernels"] = kernels;
    PrintJson(object);
    return absl::OkStatus();
  }
  PrintFiles(job, *plan, data);
  PrintDesign(job, plan->encoding(), architecture.model);
  PrintSteps(job, *plan);
  for (const std::string& note : AllNotes(job, *plan))
    std::cout << "Note: " << Printable(note) << ".\n";
  if (options.show_kernels) PrintKernels(kernels);
  if (!rows.empty())
    std::cout << "\nThe first rows, as the network gets them:\n";
  for (const Json& row : rows) {
    std::cout << absl::StrJoin(row["input"].get<std::vector<float>>(), " ")
              << " -> "
              << absl::StrJoin(row["labels"].get<std::vector<float>>(), " ")
              << '\n';
  }
  return absl::OkStatus();
}

}  // namespace

void AddCheckCommand(CommandSet& commands) {
  auto [command, options] = commands.Add(
      "check", "Show how a job's columns, shapes and weights are understood",
      RunCheck);
  command.add_option("JOB", options.submission.job, "The job's YAML file")
      ->required();
  AddSetFlag(command, options.submission.overrides, "Change a key of the job");
  AddJsonFlag(command, options.json);
  command
      .add_option("--show-rows", options.show_rows,
                  "Also show the first rows as the network gets them")
      ->type_name("N")
      ->check(CLI::Range(1, 100'000));
  command.add_flag("--show-kernels", options.show_kernels,
                   "Also list the fused kernels that a training step runs");
  AddExamples(command, {"lockstep check houses.yaml --show-rows 3"});
}

}  // namespace lockstep::client
