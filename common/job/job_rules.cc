#include "common/job/job_rules.h"

#include <algorithm>
#include <bit>
#include <filesystem>
#include <map>
#include <set>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "common/base/messages.h"
#include "common/data/paths/locations.h"
#include "common/job/key_rules.h"
#include "common/job/sequence_rules.h"
#include "common/job/training_rules.h"
#include "google/protobuf/util/message_differencer.h"

namespace lockstep {
namespace {

absl::Status CheckName(std::string_view name) {
  if (name.empty() || name.size() > 200 || absl::StrContains(name, '/') ||
      Printable(name) != name) {
    return BadInput(
        "name: must be 1 to 200 bytes without slashes or control characters, "
        "but is %s",
        Quoted(name));
  }
  return absl::OkStatus();
}

absl::Status CheckColumnLists(const v1::DataSpec& data) {
  const std::set<std::string_view> ignored(data.ignore().begin(),
                                           data.ignore().end());
  std::set<std::string_view> labels;
  for (const std::string& label : data.label()) {
    if (ignored.contains(label) && !data.has_window()) {
      return BadInput("data.ignore: %s is the label; remove it from this list",
                      Quoted(label));
    }
    if (!labels.insert(label).second)
      return BadInput("data.label: %s is listed twice", Quoted(label));
  }
  std::map<std::string_view, std::string_view> kinds;
  for (const auto& [key, list] :
       {std::pair{"categorical", &data.categorical()},
        {"numeric", &data.numeric()},
        {"spreadsheet_dates", &data.spreadsheet_dates()}}) {
    for (const std::string& column : *list) {
      const std::string_view first = kinds.emplace(column, key).first->second;
      if (first == key) continue;
      return BadInput("data.%s: %s is also under data.%s; keep one", key,
                      Quoted(column), first);
    }
  }
  std::set<std::string_view> seen;
  for (const std::string& column : data.features()) {
    if (labels.contains(column) && !data.has_window()) {
      return BadInput(
          "data.features: %s is the label; remove it from this list",
          Quoted(column));
    }
    if (ignored.contains(column)) {
      return BadInput("data.features: %s is also under data.ignore; keep one",
                      Quoted(column));
    }
    if (!seen.insert(column).second)
      return BadInput("data.features: %s is listed twice", Quoted(column));
  }
  return absl::OkStatus();
}

absl::Status CheckPaths(const v1::DataSpec& data) {
  for (const auto& [key, paths] : AllDataPaths(data)) {
    for (const std::string& path : paths) {
      if (const absl::Status known = CheckLocation(path); !known.ok())
        return BadInput("%s: %s", key, known.message());
    }
  }
  return absl::OkStatus();
}

absl::Status CheckLabelsFrom(const v1::DataSpec& data) {
  if (!data.has_labels_from()) return absl::OkStatus();
  const v1::LabelsFrom& labels = data.labels_from();
  if (labels.has_key() == labels.by_position()) {
    return BadInput(
        "data.labels_from: two writes of a table can differ in order, so give "
        "either `key`, a column that both data sets have, or `by_position: "
        "true` if you know that the order is the same");
  }
  if (labels.has_key() && std::ranges::count(data.label(), labels.key()) > 0)
    return BadInput("data.labels_from.key: is the label; name another column");
  if (labels.validation().empty() != data.validation().empty()) {
    return BadInput(
        "data.labels_from.validation: holds the labels of data.validation; "
        "give both or neither");
  }
  return absl::OkStatus();
}

absl::Status CheckWeights(const v1::JobSpec& job) {
  const v1::DataSpec& data = job.data();
  if (data.has_weight() &&
      (std::ranges::count(data.label(), data.weight()) > 0 ||
       std::ranges::count(data.features(), data.weight()) > 0)) {
    return BadInput("data.weight: %s is also the label or a feature",
                    Quoted(data.weight()));
  }
  if (data.class_weight().empty()) return absl::OkStatus();
  if (data.has_weight()) {
    return BadInput(
        "data.class_weight: cannot be used with data.weight; keep one");
  }
  if (!IsClassifier(job)) {
    return BadInput(
        "data.class_weight: the loss %s predicts a number, which has no "
        "classes; use data.weight",
        CaseName(job.loss()));
  }
  if (TargetCount(data) > 1) {
    return BadInput(
        "data.class_weight: needs one label for each row; use data.weight");
  }
  const v1::ClassWeight& first = data.class_weight(0);
  if (first.has_weight() || first.name() == "balanced") return absl::OkStatus();
  return BadInput(
      "data.class_weight: must be `balanced`, or a map from classes to weights "
      "such as {fraud: 20}");
}

absl::Status CheckData(const v1::JobSpec& job) {
  const v1::DataSpec& data = job.data();
  if (data.validation_split() > 0 && !data.validation().empty()) {
    return BadInput(
        "data.validation_split: cannot be used with data.validation; keep one");
  }
  if (data.has_divide_by() && data.has_standardize() && data.standardize()) {
    return BadInput(
        "data.standardize: cannot be true with data.divide_by; keep one");
  }
  if (IsClassifier(job) && data.standardize_label()) {
    return BadInput(
        "data.standardize_label: classes cannot be standardised; remove this "
        "key");
  }
  if (!IsClassifier(job) && !data.classes().empty()) {
    return BadInput(
        "data.classes: the loss %s predicts a number; use cross_entropy, or "
        "remove this key",
        CaseName(job.loss()));
  }
  if (job.loss().has_cross_entropy() && TargetCount(data) > 1) {
    return BadInput(
        "loss: cross_entropy picks one class for a row, but each has %d "
        "labels; use binary_cross_entropy if each is yes or no",
        TargetCount(data));
  }
  ABSL_RETURN_IF_ERROR(CheckColumnLists(data));
  ABSL_RETURN_IF_ERROR(CheckPaths(data));
  ABSL_RETURN_IF_ERROR(CheckLabelsFrom(data));
  ABSL_RETURN_IF_ERROR(CheckWeights(job));
  ABSL_RETURN_IF_ERROR(CheckWindow(data));
  ABSL_RETURN_IF_ERROR(CheckText(job));
  return CheckCsvOptions(data.csv());
}

}  // namespace

absl::Status CheckJob(const v1::JobSpec& job) {
  ABSL_RETURN_IF_ERROR(CheckKeyRules(job));
  if (job.ByteSizeLong() > 8 << 20) {
    return BadInput(
        "the job is larger than the limit of 8 MiB; name folders or globs in "
        "place of long lists");
  }
  ABSL_RETURN_IF_ERROR(CheckName(job.name()));
  ABSL_RETURN_IF_ERROR(CheckData(job));
  const unsigned lanes = LaneCount(job);
  if (!std::has_single_bit(lanes)) {
    return BadInput("lanes: must be a power of two, such as %d or %d",
                    std::bit_floor(lanes), std::bit_ceil(lanes));
  }
  return CheckTraining(job);
}

absl::Status CheckCsvOptions(const v1::CsvOptions& csv) {
  ABSL_RETURN_IF_ERROR(CheckKeyRules(csv, "data.csv"));
  const std::string& delimiter = csv.delimiter();
  if (csv.has_delimiter() && delimiter != "\\t" && delimiter != "\\s+" &&
      (delimiter.size() != 1 || absl::StrContains("\"\r\n", delimiter))) {
    return BadInput(
        R"(data.csv.delimiter: must be one character, such as ";" or "\t", but is %s)",
        Quoted(delimiter));
  }
  if (csv.decimal() != "." && csv.decimal() != ",") {
    return BadInput(R"(data.csv.decimal: must be "." or ",", but is %s)",
                    Quoted(csv.decimal()));
  }
  return absl::OkStatus();
}

std::string CaseName(const google::protobuf::Message& choice) {
  return std::string(choice.GetReflection()
                         ->GetOneofFieldDescriptor(
                             choice, choice.GetDescriptor()->oneof_decl(0))
                         ->name());
}

bool IsClassifier(const v1::JobSpec& job) {
  switch (job.loss().kind_case()) {
    case v1::Loss::kCrossEntropy:
    case v1::Loss::kBinaryCrossEntropy:
      return true;
    case v1::Loss::kMse:
    case v1::Loss::kMae:
    case v1::Loss::kHuber:
    case v1::Loss::KIND_NOT_SET:
      break;
  }
  return false;
}

bool HasValidation(const v1::JobSpec& job) {
  return job.data().validation_split() > 0 || !job.data().validation().empty();
}

int64_t IdLimit(const v1::JobSpec& job) {
  return job.data().has_text() ? 0 : job.model(0).embedding().input_dim();
}

int LaneCount(const v1::JobSpec& job) {
  if (job.has_lanes()) return job.lanes();
  return std::bit_floor(std::clamp<uint64_t>(job.batch_size() / 16, 1, 16));
}

int64_t StepsPerPass(const v1::JobSpec& job, int64_t train_rows) {
  return (train_rows + job.batch_size() - 1) / job.batch_size();
}

int64_t StepsPerEpoch(const v1::JobSpec& job, int64_t train_rows) {
  return job.has_steps_per_epoch() ? job.steps_per_epoch()
                                   : StepsPerPass(job, train_rows);
}

std::string ShortEncoderName(std::string_view encoder) {
  return (std::filesystem::path(encoder) / "").parent_path().filename();
}

void DropEncoderPath(v1::JobSpec& job) {
  const std::string encoder = job.data().text().encoder();
  if (!IsEncoderFolder(encoder)) return;
  job.mutable_data()->mutable_text()->set_encoder("./" +
                                                  ShortEncoderName(encoder));
}

bool IsSameTraining(v1::JobSpec a, v1::JobSpec b, std::string* differences) {
  for (v1::JobSpec* job : {&a, &b}) {
    job->clear_epochs();
    job->clear_workers();
    job->clear_checkpoint();
    for (Paths* paths : MutableDataPaths(*job->mutable_data())) paths->Clear();
    DropEncoderPath(*job);
    // Writing out a default is no edit.
    job->set_lanes(LaneCount(*job));
    if (!job->has_optimizer()) job->mutable_optimizer()->mutable_adam();
    if (job->has_init_from()) job->set_init_from("a model");
    job->set_seed(job->seed());
    job->set_batch_size(job->batch_size());
  }
  google::protobuf::util::MessageDifferencer comparer;
  if (differences) comparer.ReportDifferencesToString(differences);
  return comparer.Compare(a, b);
}

}  // namespace lockstep
