#include "common/data/spec/data_spec.h"

#include "glog/logging.h"

namespace lockstep {

DataSet LabelSetOf(DataSet set) {
  CHECK(!IsLabelSet(set));
  return set == kTrainSet ? kTrainLabelSet : kValidationLabelSet;
}

const v1::DataFiles& PlannedFiles(const v1::Plan& plan, DataSet set) {
  const std::array sets = {&plan.train(), &plan.validation(),
                           &plan.train_labels(), &plan.validation_labels()};
  return *sets[set];
}

v1::DataFiles& MutablePlannedFiles(v1::Plan& plan, DataSet set) {
  const std::array sets = {plan.mutable_train(), plan.mutable_validation(),
                           plan.mutable_train_labels(),
                           plan.mutable_validation_labels()};
  return *sets[set];
}

std::array<DataPaths, 4> AllDataPaths(const v1::DataSpec& data) {
  return {{{"data.train", data.train()},
           {"data.validation", data.validation()},
           {"data.labels_from.train", data.labels_from().train()},
           {"data.labels_from.validation", data.labels_from().validation()}}};
}

std::vector<Paths*> MutableDataPaths(v1::DataSpec& data) {
  std::vector<Paths*> lists = {data.mutable_train(), data.mutable_validation()};
  if (data.has_labels_from()) {
    lists.push_back(data.mutable_labels_from()->mutable_train());
    lists.push_back(data.mutable_labels_from()->mutable_validation());
  }
  return lists;
}

void DropDataPaths(v1::DataSpec& data) {
  for (Paths* paths : MutableDataPaths(data)) paths->Clear();
  data.clear_version();
  data.clear_snapshots();
}

}  // namespace lockstep
