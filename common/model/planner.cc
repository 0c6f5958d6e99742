#include "common/model/planner.h"

#include <cmath>
#include <string>
#include <vector>

#include "absl/status/status_macros.h"
#include "common/data/column_fit.h"
#include "common/data/column_survey.h"
#include "common/data/file_list.h"
#include "common/data/row_encoder.h"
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
absl::Status TryEncoding(const DataSet& data, const RowEncoder& encoder,
                         v1::DataFiles& counts) {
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

// Settles the label's encoding, which depends on the network's last layer.
absl::Status FitToNetwork(const v1::JobSpec& job, const Survey& survey,
                          v1::Plan& plan) {
  ABSL_ASSIGN_OR_RETURN(const Architecture architecture,
                        BuildArchitecture(job, EncodedWidth(plan.encoding())));
  plan.set_weight_count(architecture.network.weight_count());
  v1::Label& label = *plan.mutable_encoding()->mutable_label();
  if (IsClassifier(job)) {
    ABSL_ASSIGN_OR_RETURN(
        *label.mutable_classes(),
        OrderClasses(job, survey.labels, architecture.network.output_width()));
  } else if (!(job.data().has_standardize_label()
                   ? job.data().standardize_label()
                   : architecture.ends_linear)) {
    label.mutable_number()->set_offset(0);
    label.mutable_number()->set_scale(1);
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<v1::Plan> MakePlan(const v1::JobSpec& job,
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

  ABSL_ASSIGN_OR_RETURN(const Survey survey,
                        SurveyColumns(train, spec, IsClassifier(job)));
  const int64_t rows = survey.labelled_rows;
  plan.mutable_train()->set_labelled_rows(rows);
  plan.mutable_train()->set_unlabelled_rows(survey.unlabelled_rows);
  const ValidationSplit split(job, rows);
  plan.set_train_rows(rows - split.validation_rows());
  if (spec.validation_split() > 0 &&
      (plan.train_rows() == 0 || split.validation_rows() == 0)) {
    return BadInput(
        "data.validation_split: %g of %s leaves none for %s; change the share, "
        "or add rows",
        spec.validation_split(), Counted(rows, "row"),
        plan.train_rows() == 0 ? "training" : "validation");
  }

  ABSL_ASSIGN_OR_RETURN(
      *plan.mutable_encoding(),
      FitColumns(train, spec, IsClassifier(job), survey, split));
  ABSL_RETURN_IF_ERROR(FitToNetwork(job, survey, plan));
  const RowEncoder encoder(plan.encoding());
  ABSL_RETURN_IF_ERROR(
      TryEncoding(validation, encoder, *plan.mutable_validation()));
  const int64_t apart = plan.validation().labelled_rows();
  if (!validation.files.empty() && apart == 0) {
    return BadInput(
        "data.validation: no row has a value in the label column %s",
        Quoted(spec.label(0)));
  }
  plan.set_validation_rows(split.validation_rows() + apart);
  ABSL_RETURN_IF_ERROR(CheckDataSize(rows + apart, encoder.width()));
  return plan;
}

}  // namespace lockstep
