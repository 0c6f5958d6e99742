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

std::vector<std::string> NamedColumns(const v1::DataSpec& data) {
  std::vector<std::string> names;
  for (const auto* list :
       {&data.label(), &data.features(), &data.categorical(), &data.numeric(),
        &data.spreadsheet_dates(), &data.text().columns(),
        &data.window().group_by(), &data.window().order_by()})
    names.insert(names.end(), list->begin(), list->end());
  if (data.has_weight()) names.push_back(data.weight());
  if (data.labels_from().has_key()) names.push_back(data.labels_from().key());
  return names;
}

bool IsWeighted(const v1::DataSpec& data) {
  return data.has_weight() || !data.class_weight().empty();
}

int64_t TargetCount(const v1::DataSpec& data) {
  return data.label_size() * data.window().horizon();
}

}  // namespace lockstep
