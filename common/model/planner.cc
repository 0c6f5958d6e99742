#include "common/model/planner.h"

#include <cmath>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status_macros.h"
#include "common/data/column_fit.h"
#include "common/data/column_survey.h"
#include "common/data/file_list.h"
#include "common/data/row_encoder.h"
#include "common/data/table_file.h"
#include "common/job/job_rules.h"
#include "common/kernels/numerics_version.h"
#include "common/model/architecture.h"
#include "common/model/classes.h"
#include "common/text/messages.h"

namespace lockstep {
namespace {

absl::Status FindFiles(
    std::string_view key,
    const google::protobuf::RepeatedPtrField<std::string>& paths, DataSet& data,
    v1::DataFiles& found) {
  const auto files = ListDataFiles(std::vector(paths.begin(), paths.end()));
  if (!files.ok())
    return BadInput("data.%s: %s", key, files.status().message());
  data.files = *files;
  for (const std::string& path : data.files) {
    v1::DataFile& file = *found.add_files();
    file.set_path(path);
    ABSL_ASSIGN_OR_RETURN(*file.mutable_fingerprint(), Fingerprint(path));
  }
  return absl::OkStatus();
}

// Encodes every row and keeps none, to find a bad one before training does.
absl::Status TryEncoding(const DataSet& data, const v1::Encoding& encoding,
                         v1::DataFiles& counts) {
  RowEncoder encoder(encoding);
  std::vector<float> scratch(encoder.width());
  return data.Scan(
      encoder.LabelledColumns(), [&](Batch& batch) -> absl::Status {
        ABSL_ASSIGN_OR_RETURN(const std::vector<float> labels,
                              encoder.EncodeLabels(batch));
        std::vector<float*> rows;
        for (const float label : labels) {
          rows.push_back(std::isnan(label) ? nullptr : scratch.data());
          if (rows.back()) {
            counts.set_labelled_rows(counts.labelled_rows() + 1);
          } else {
            counts.set_unlabelled_rows(counts.unlabelled_rows() + 1);
          }
        }
        ABSL_RETURN_IF_ERROR(
            CheckDataSize(counts.labelled_rows(), encoder.width()));
        return encoder.EncodeFeatures(batch, rows);
      });
}

absl::Status CountSplit(const v1::JobSpec& job, v1::Plan& plan) {
  const int64_t rows = plan.train().labelled_rows();
  if (rows == 0) {
    return BadInput("data.train: no row has a value in the label column %s",
                    Quoted(job.data().label(0)));
  }
  plan.set_validation_rows(ValidationSplit(job, rows).validation_rows());
  plan.set_train_rows(rows - plan.validation_rows());
  if (job.data().validation_split() == 0 ||
      (plan.train_rows() > 0 && plan.validation_rows() > 0))
    return absl::OkStatus();
  return BadInput(
      "data.validation_split: %g of %s leaves none for %s; change the share, "
      "or add rows",
      job.data().validation_split(), Counted(rows, "row"),
      plan.train_rows() == 0 ? "training" : "validation");
}

absl::Status FitEncoding(const v1::JobSpec& job, const DataSet& train,
                         v1::Plan& plan) {
  const v1::DataSpec& spec = job.data();
  ABSL_ASSIGN_OR_RETURN(const Survey survey,
                        SurveyColumns(train, spec, IsClassifier(job)));
  plan.mutable_train()->set_labelled_rows(survey.labelled_rows);
  plan.mutable_train()->set_unlabelled_rows(survey.unlabelled_rows);
  ABSL_RETURN_IF_ERROR(CountSplit(job, plan));
  ABSL_ASSIGN_OR_RETURN(*plan.mutable_encoding(),
                        FitColumns(train, spec, IsClassifier(job), survey,
                                   ValidationSplit(job, survey.labelled_rows)));

  // The label's encoding depends on the network's last layer.
  ABSL_ASSIGN_OR_RETURN(const Architecture architecture,
                        BuildArchitecture(job, EncodedWidth(plan.encoding())));
  v1::Label& label = *plan.mutable_encoding()->mutable_label();
  if (IsClassifier(job)) {
    return OrderClasses(job, survey.labels, architecture.network.output_width(),
                        label);
  }
  if (spec.has_standardize_label() ? spec.standardize_label()
                                   : architecture.ends_linear)
    return absl::OkStatus();
  label.mutable_number()->set_offset(0);
  label.mutable_number()->set_scale(1);
  if (const float mean = label.number().mean();
      mean < architecture.least_output || mean > architecture.greatest_output) {
    return BadInput(
        "model[%d]: the last activation gives values from %g to %g, but the "
        "label's mean is %g; remove that activation",
        LastSizedLayer(job), architecture.least_output,
        architecture.greatest_output, mean);
  }
  return absl::OkStatus();
}

absl::Status InheritEncoding(const v1::JobSpec& job, const DataSet& train,
                             const v1::Encoding& inherited, v1::Plan& plan) {
  v1::Encoding& encoding = *plan.mutable_encoding() = inherited;
  ABSL_ASSIGN_OR_RETURN(const auto first_file,
                        TableFile::Open(train.files[0], train.csv));
  encoding.mutable_columns()->Assign(first_file->columns().begin(),
                                     first_file->columns().end());
  const std::vector<std::string> header = first_file->RenamedHeader();
  encoding.mutable_header()->Assign(header.begin(), header.end());
  ABSL_RETURN_IF_ERROR(TryEncoding(train, encoding, *plan.mutable_train()));
  return CountSplit(job, plan);
}

}  // namespace

absl::StatusOr<v1::Plan> MakePlan(const v1::JobSpec& job,
                                  const v1::Encoding* inherited,
                                  const Interrupted& interrupted) {
  const v1::DataSpec& spec = job.data();
  v1::Plan plan;
  plan.set_lanes(LaneCount(job));
  plan.set_numerics_version(kNumericsVersion);
  DataSet train = {.csv = spec.csv(), .interrupted = interrupted};
  DataSet validation = train;
  ABSL_RETURN_IF_ERROR(
      FindFiles("train", spec.train(), train, *plan.mutable_train()));
  ABSL_RETURN_IF_ERROR(FindFiles("validation", spec.validation(), validation,
                                 *plan.mutable_validation()));
  ABSL_RETURN_IF_ERROR(inherited ? InheritEncoding(job, train, *inherited, plan)
                                 : FitEncoding(job, train, plan));

  const int64_t width = EncodedWidth(plan.encoding());
  ABSL_ASSIGN_OR_RETURN(const Architecture architecture,
                        BuildArchitecture(job, width));
  plan.set_weight_count(architecture.network.weight_count());
  ABSL_RETURN_IF_ERROR(
      TryEncoding(validation, plan.encoding(), *plan.mutable_validation()));
  const int64_t apart = plan.validation().labelled_rows();
  if (!validation.files.empty() && apart == 0) {
    return BadInput(
        "data.validation: no row has a value in the label column %s",
        Quoted(spec.label(0)));
  }
  plan.set_validation_rows(plan.validation_rows() + apart);
  ABSL_RETURN_IF_ERROR(
      CheckDataSize(plan.train_rows() + plan.validation_rows(), width));
  return plan;
}

absl::StatusOr<std::vector<std::string>> LocateFiles(
    const google::protobuf::RepeatedPtrField<std::string>& paths,
    const v1::DataFiles& planned, const Interrupted& interrupted) {
  ABSL_ASSIGN_OR_RETURN(const std::vector<std::string> present,
                        ListDataFiles(std::vector(paths.begin(), paths.end())));
  std::multimap<std::string, std::string> unclaimed;  // By fingerprint.
  for (const std::string& path : present) {
    if (interrupted && interrupted()) return absl::CancelledError();
    ABSL_ASSIGN_OR_RETURN(const std::string fingerprint, Fingerprint(path));
    unclaimed.emplace(fingerprint, path);
  }
  std::vector<std::string> located;
  const v1::DataFile* lost = nullptr;
  for (const v1::DataFile& file : planned.files()) {
    if (auto found = unclaimed.extract(file.fingerprint())) {
      located.push_back(std::move(found.mapped()));
    } else {
      lost = &file;
    }
  }
  if (!unclaimed.empty()) {
    return BadInput(
        "%s has %s since the run began, and a run can go on only with the data "
        "that it began with",
        unclaimed.begin()->second, lost ? "changed" : "been added");
  }
  if (lost) {
    return BadInput(
        "%s is gone, and a run can go on only with the data that it began with",
        lost->path());
  }
  return located;
}

}  // namespace lockstep
