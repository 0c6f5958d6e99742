#include "common/job/job_rules.h"

#include <algorithm>
#include <bit>
#include <filesystem>

#include "absl/status/status_macros.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "common/base/messages.h"
#include "common/data/spec/texts.h"
#include "common/job/data_rules.h"
#include "common/job/graph_loss_rules.h"
#include "common/job/key_rules.h"
#include "common/job/pretrained_layers.h"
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

}  // namespace

absl::Status CheckJob(const v1::JobSpec& job) {
  ABSL_RETURN_IF_ERROR(CheckKeyRules(job));
  // The limit on a data set's files bounds the snapshots.
  size_t bytes = job.ByteSizeLong();
  for (const v1::TableSnapshot& snapshot : job.data().snapshots())
    bytes -= snapshot.ByteSizeLong();
  if (bytes > 8 << 20) {
    return BadInput(
        "the job is larger than the limit of 8 MiB; name folders or globs in "
        "place of long lists");
  }
  ABSL_RETURN_IF_ERROR(CheckName(job.name()));
  ABSL_RETURN_IF_ERROR(CheckDataForm(job));
  ABSL_ASSIGN_OR_RETURN(const Wiring wiring, Wiring::Of(job));
  ABSL_RETURN_IF_ERROR(CheckGraphLoss(job, wiring));
  ABSL_RETURN_IF_ERROR(CheckData(job, wiring));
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

bool HasValidation(const v1::JobSpec& job) {
  return job.data().validation_split() > 0 || !job.data().validation().empty();
}

int LaneCount(const v1::JobSpec& job) {
  if (job.has_lanes()) return job.lanes();
  // A lane's other rows are all the wrong answers that in_batch_softmax has.
  const bool retrieves =
      job.loss().has_in_batch_softmax() ||
      std::ranges::any_of(job.outputs(), [](const v1::Output& output) {
        return output.loss().has_in_batch_softmax();
      });
  return std::bit_floor(
      std::clamp<uint64_t>(job.batch_size() / (retrieves ? 512 : 16), 1, 16));
}

int64_t StepsPerPass(const v1::JobSpec& job, int64_t train_rows) {
  return (train_rows + job.batch_size() - 1) / job.batch_size();
}

int64_t StepsPerEpoch(const v1::JobSpec& job, int64_t train_rows) {
  return job.has_steps_per_epoch() ? job.steps_per_epoch()
                                   : StepsPerPass(job, train_rows);
}

std::string ShortModelName(std::string_view model) {
  return (std::filesystem::path(model) / "").parent_path().filename();
}

std::vector<std::string*> MutableModelNames(v1::JobSpec& job) {
  std::vector<std::string*> names;
  for (v1::Pretrained* const layer : MutablePretrainedOf(job))
    names.push_back(layer->mutable_model());
  if (TextWithEncoder(job.data()) == nullptr) return names;
  for (v1::TextOptions* const text : MutableTextsOf(*job.mutable_data())) {
    if (text->has_encoder()) names.push_back(text->mutable_encoder());
  }
  return names;
}

void DropModelPaths(v1::JobSpec& job) {
  for (std::string* const model : MutableModelNames(job)) {
    if (IsModelFolder(*model)) *model = "./" + ShortModelName(*model);
  }
}

bool IsSameTraining(v1::JobSpec a, v1::JobSpec b, std::string* differences) {
  for (v1::JobSpec* job : {&a, &b}) {
    job->clear_epochs();
    job->clear_workers();
    job->clear_checkpoint();
    DropDataPaths(*job->mutable_data());
    DropModelPaths(*job);
    // The name of a folder that is gone looks like an id on the Hub.
    for (std::string* const model : MutableModelNames(*job)) {
      if (model->starts_with("./")) model->erase(0, 2);
    }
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
