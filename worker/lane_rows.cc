#include "worker/lane_rows.h"

#include <cmath>

#include "absl/status/status_macros.h"

#include "common/data/row_encoder.h"
#include "common/model/planner.h"

namespace lockstep::worker {
namespace {

class Loader {
 public:
  Loader(const v1::JobSpec& job, const v1::Plan& plan, LaneRange held)
      : plan_(plan),
        held_(held),
        encoder_(plan.encoding()),
        split_(job, plan.train().labelled_rows()),
        deal_(job.seed(), Random::kDeal),
        lanes_(held.count) {
    for (int i = 0; i < held.count; ++i) {
      Allocate(LaneShare(plan.train_rows(), plan.lanes(), held.first + i),
               lanes_[i].train);
      Allocate(LaneShare(plan.validation_rows(), plan.lanes(), held.first + i),
               lanes_[i].validation);
    }
  }

  absl::Status Read(
      DataSet data,
      const google::protobuf::RepeatedPtrField<std::string>& paths,
      const v1::DataFiles& planned, bool validation) {
    ABSL_ASSIGN_OR_RETURN(data.files,
                          LocateFiles(paths, planned, data.interrupted));
    int64_t labelled = 0;
    ABSL_RETURN_IF_ERROR(data.Scan(
        encoder_.LabelledColumns(), [&](Batch& batch) -> absl::Status {
          ABSL_ASSIGN_OR_RETURN(const std::vector<float> labels,
                                encoder_.EncodeLabels(batch));
          std::vector<float*> rows(labels.size());
          for (size_t i = 0; i < labels.size(); ++i) {
            if (std::isnan(labels[i])) continue;
            if (labelled == planned.labelled_rows()) return DataChangedError();
            rows[i] =
                Place(validation || split_.IsValidation(labelled), labels[i]);
            ++labelled;
          }
          return encoder_.EncodeFeatures(batch, rows);
        }));
    return labelled == planned.labelled_rows() ? absl::OkStatus()
                                               : DataChangedError();
  }

  std::vector<LaneRows> Take() { return std::move(lanes_); }

 private:
  void Allocate(int64_t count, EncodedRows& rows) const {
    rows.features.resize(count * encoder_.width());
    rows.labels.resize(count);
  }

  // Where the next row's features go, or null if its lane is not held.
  float* Place(bool validation, float label) {
    const int64_t position =
        validation ? validation_rows_++
                   : deal_.Permute(train_rows_++, plan_.train_rows());
    const int lane = position % plan_.lanes() - held_.first;
    if (lane < 0 || lane >= held_.count) return nullptr;
    EncodedRows& rows =
        validation ? lanes_[lane].validation : lanes_[lane].train;
    const int64_t index = position / plan_.lanes();
    rows.labels[index] = label;
    return &rows.features[index * encoder_.width()];
  }

  const v1::Plan& plan_;
  const LaneRange held_;
  RowEncoder encoder_;
  const ValidationSplit split_;
  const Random deal_;
  std::vector<LaneRows> lanes_;
  int64_t train_rows_ = 0;
  int64_t validation_rows_ = 0;
};

}  // namespace

absl::StatusOr<std::vector<LaneRows>> LoadLanes(
    const v1::JobSpec& job, const v1::Plan& plan, LaneRange held,
    const Interrupted& interrupted) {
  Loader loader(job, plan, held);
  const DataSet data = {.csv = job.data().csv(), .interrupted = interrupted};
  ABSL_RETURN_IF_ERROR(loader.Read(data, job.data().train(), plan.train(),
                                   /*validation=*/false));
  ABSL_RETURN_IF_ERROR(loader.Read(data, job.data().validation(),
                                   plan.validation(), /*validation=*/true));
  return loader.Take();
}

}  // namespace lockstep::worker
