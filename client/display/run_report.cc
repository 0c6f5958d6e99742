#include "client/display/run_report.h"

#include <algorithm>
#include <cmath>
#include <iostream>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/time/time.h"
#include "client/display/output.h"
#include "client/display/placement_report.h"
#include "client/display/run_settings.h"
#include "client/display/sequence_report.h"
#include "common/base/messages.h"
#include "common/job/monitor.h"
#include "common/job/outputs.h"
#include "common/job/run_state.h"

namespace lockstep::client {
namespace {

std::string TimeText(int64_t unix_seconds) {
  return absl::FormatTime("%Y-%m-%dT%H:%M:%SZ",
                          absl::FromUnixSeconds(unix_seconds),
                          absl::UTCTimeZone());
}

std::string EpochsText(const v1::Run& run) {
  std::string text =
      absl::StrFormat("%d of %d (%s)", run.epochs(), run.target_epochs(),
                      Counted(run.steps(), "step"));
  if (run.outcome().stopped_early()) text += ", stopped early";
  if (run.outcome().delivered_epoch() > 0 &&
      run.outcome().delivered_epoch() != run.outcome().epochs()) {
    absl::StrAppend(&text, ", weights from epoch ",
                    run.outcome().delivered_epoch());
  }
  return text;
}

std::string RowsText(const v1::Run& run) {
  std::string text =
      absl::StrFormat("%s for training, %s for validation", Grouped(run.rows()),
                      Grouped(run.validation_rows()));
  if (run.unlabelled_rows() > 0) {
    absl::StrAppend(&text, ", ", Grouped(run.unlabelled_rows()),
                    " skipped for lack of a label");
  }
  return text;
}

Table Summary(const v1::Run& run) {
  Table table = {
      {"run", absl::StrCat(run.id(), " (", run.name(), ")")},
      {"state", absl::StrCat(StateName(run.state()),
                             run.reason().empty() ? "" : ": ", run.reason())}};
  if (run.rows() > 0) {
    table.push_back({run.windows() ? "windows" : "rows", RowsText(run)});
    table.push_back({"epochs", EpochsText(run)});
  }
  if (run.rows_per_second() > 0) {
    table.push_back(
        {"speed", Grouped(std::llround(run.rows_per_second())) + " rows/s"});
  }
  for (const v1::MetricValue& metric : run.metrics())
    table.push_back({metric.name(), NumberText(metric.value())});
  if (run.has_positive_class())
    table.push_back({"positive class", run.positive_class()});
  if (run.has_outcome()) table.push_back({"digest", run.outcome().digest()});
  for (const std::string& note : run.notes()) table.push_back({"note", note});
  return table;
}

// Whether the run has a metric that depends on which class is the positive one.
bool NeedsPositiveClass(const v1::Run& run) {
  return run.has_positive_class() &&
         std::ranges::any_of(OutputsOf(run.job())[0].spec.metrics(),
                             [](const v1::Metric& metric) {
                               return metric.has_precision() ||
                                      metric.has_recall() || metric.has_f1();
                             });
}

void PrintHistory(const v1::Run& run) {
  Table table = {{"epoch", "steps", "rows/s"}};
  const std::vector<std::string> names = ReportedMetrics(run.job());
  table[0].insert(table[0].end(), names.begin(), names.end());
  for (const v1::EpochReport& epoch : run.history()) {
    table.push_back({absl::StrCat(epoch.epoch()), Grouped(epoch.steps()),
                     Grouped(std::llround(RowsPerSecond(epoch)))});
    // An epoch lacks the metrics of an output whose label none of its rows had.
    for (const std::string& name : names) {
      const auto metric =
          std::ranges::find(epoch.metrics(), name, &v1::MetricValue::name);
      table.back().push_back(
          metric == epoch.metrics().end() ? "-" : NumberText(metric->value()));
    }
  }
  std::cout << '\n';
  PrintTable(table);
}

Json RunJson(const v1::Run& run) {
  Json object = {
      {"run", run.id()},
      {"name", run.name()},
      {"state", StateName(run.state())},
      {"reason", TextOrNull(run.reason())},
      {"ended", run.ended_unix_seconds() > 0
                    ? Json(TimeText(run.ended_unix_seconds()))
                    : Json()},
      {"submitted", TimeText(run.submitted_unix_seconds())},
      {"digest", TextOrNull(run.outcome().digest())},
      {"rows", run.rows()},
      {"validation_rows", run.validation_rows()},
      {"unlabelled_rows", run.unlabelled_rows()},
      {"encoder", run.has_encoder() ? EncoderJson(run.encoder()) : Json()},
      {"weights", run.weight_count()},
      {"lanes", run.lanes()},
      {"steps", run.steps()},
      {"epochs", run.epochs()},
      {"target_epochs", run.target_epochs()},
      {"delivered_epoch", run.outcome().delivered_epoch() > 0
                              ? Json(run.outcome().delivered_epoch())
                              : Json()},
      {"stopped_early", run.outcome().stopped_early()},
      {"rows_per_second", run.rows_per_second()},
      {"notes", run.notes()},
      {"first_pass", run.has_first_pass()
                         ? Json{{"stage", run.first_pass().stage()},
                                {"share", run.first_pass().share()}}
                         : Json()},
      {"loss", run.has_loss() ? Json(run.loss()) : Json()},
      {"metrics", MetricsJson(run.metrics())},
      {"positive_class",
       run.has_positive_class() ? Json(run.positive_class()) : Json()},
      {"settings", run.has_job() ? SettingsJson(run.job()) : Json()},
      {"workers", Json::array()},
      {"placement",
       run.has_placement() ? PlacementJson(run.placement()) : Json()},
      {"history", Json::array()},
      {"checkpoints", Json::array()},
      {"incidents", Json::array()}};
  for (const v1::Assignment& held : run.workers()) {
    object["workers"].push_back({{"name", held.worker()},
                                 {"first_lane", held.first_lane()},
                                 {"lanes", held.lane_count()}});
  }
  for (const v1::EpochReport& epoch : run.history()) {
    object["history"].push_back({{"epoch", epoch.epoch()},
                                 {"steps", epoch.steps()},
                                 {"learning_rate", epoch.learning_rate()},
                                 {"rows_per_second", RowsPerSecond(epoch)},
                                 {"metrics", MetricsJson(epoch.metrics())}});
  }
  for (const v1::Checkpoint& checkpoint : run.checkpoints()) {
    const v1::Outcome& outcome = checkpoint.state().outcome();
    object["checkpoints"].push_back(
        {{"steps", outcome.steps()},
         {"epochs", outcome.epochs()},
         {"time", TimeText(checkpoint.unix_seconds())},
         {"bytes", checkpoint.bytes()},
         {"file", checkpoint.file()}});
  }
  for (const v1::Incident& incident : run.incidents()) {
    object["incidents"].push_back({{"number", incident.number()},
                                   {"time", TimeText(incident.unix_seconds())},
                                   {"steps", incident.steps()},
                                   {"text", incident.text()}});
  }
  return object;
}

}  // namespace

double RowsPerSecond(const v1::EpochReport& epoch) {
  return epoch.seconds() > 0 ? epoch.rows() / epoch.seconds() : 0;
}

void PrintRun(const v1::Run& run, bool json, const std::string& model_path) {
  if (json) {
    Json object = RunJson(run);
    object["model"] = TextOrNull(model_path);
    PrintJson(object);
    return;
  }
  Table table = Summary(run);
  if (!model_path.empty()) table.push_back({"model", model_path});
  PrintTable(table);
}

void PrintRunInFull(const v1::Run& run) {
  Table table = Summary(run);
  table.push_back({"submitted", TimeText(run.submitted_unix_seconds())});
  if (run.rows() > 0) table.push_back({"weights", Grouped(run.weight_count())});
  if (run.best_epoch() > 0) {
    table.push_back(
        {"best epoch", absl::StrCat(run.best_epoch(), ", by ", run.best_by())});
  }
  if (run.has_encoder())
    table.push_back({"encoder", EncoderName(run.encoder())});
  for (const std::string& setting : Assignments(SettingsJson(run.job())))
    table.push_back({"setting", setting});
  for (const v1::Assignment& held : run.workers()) {
    table.push_back({"worker", absl::StrFormat("%s, with %d of %s",
                                               held.worker(), held.lane_count(),
                                               Counted(run.lanes(), "lane"))});
  }
  if (run.has_placement()) DescribePlacement(run.placement(), table);
  for (const v1::Checkpoint& checkpoint : run.checkpoints()) {
    table.push_back(
        {"checkpoint",
         absl::StrFormat("%s  step %s, %s", TimeText(checkpoint.unix_seconds()),
                         Grouped(checkpoint.state().outcome().steps()),
                         Counted(checkpoint.bytes(), "byte"))});
  }
  for (const v1::Incident& incident : run.incidents()) {
    table.push_back({"incident", absl::StrCat(TimeText(incident.unix_seconds()),
                                              "  ", incident.text())});
  }
  PrintTable(table);
  if (!run.history().empty()) PrintHistory(run);
}

void PrintRuns(const v1::RunList& list, bool json) {
  Json runs = Json::array();
  Table table = {
      {"run", "name", "state", "epochs", "submitted", "metrics", "settings"}};
  std::vector<const v1::JobSpec*> jobs;
  for (const v1::Run& run : list.runs()) jobs.push_back(&run.job());
  const std::vector<Json> differences = Differences(jobs);
  for (int i = 0; i < list.runs_size(); ++i) {
    const v1::Run& run = list.runs(i);
    runs.push_back(RunJson(run));
    for (const char* unlisted : {"history", "checkpoints", "incidents"})
      runs.back().erase(unlisted);
    runs.back()["differences"] = differences[i];
    std::string metrics = BriefMetricsText(run.metrics());
    if (NeedsPositiveClass(run)) {
      absl::StrAppend(&metrics, "  (positive class ", run.positive_class(),
                      ")");
    }
    table.push_back({run.id(), run.name(), StateName(run.state()),
                     absl::StrCat(run.epochs(), "/", run.target_epochs()),
                     TimeText(run.submitted_unix_seconds()), metrics,
                     absl::StrJoin(Assignments(differences[i]), " ")});
  }
  json ? PrintJson({{"runs", runs}}) : PrintTable(table);
}

void PrintWorkers(const v1::WorkerList& list, bool json) {
  Json workers = Json::array();
  Table table = {{"worker", "device", "run", "lanes"}};
  for (const v1::WorkerInfo& worker : list.workers()) {
    workers.push_back({{"name", worker.name()},
                       {"device", worker.device()},
                       {"run", TextOrNull(worker.run())},
                       {"lanes", worker.lane_count()},
                       {"set_aside", TextOrNull(worker.set_aside())}});
    table.push_back({worker.name(), worker.device(),
                     worker.has_run() ? worker.run() : "idle",
                     absl::StrCat(worker.lane_count()), worker.set_aside()});
  }
  json ? PrintJson({{"workers", workers}}) : PrintTable(table);
}

}  // namespace lockstep::client
