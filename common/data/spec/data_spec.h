// What follows from a job's `data` section alone: its four sets of files.
#pragma once

#include <array>
#include <string>
#include <string_view>
#include <vector>

#include "proto/job.pb.h"
#include "proto/plan.pb.h"

namespace lockstep {

// The sets of files that a job can have. The last two are those of
// data.labels_from. Arrays with an entry for each set are in this order.
enum DataSet { kTrainSet, kValidationSet, kTrainLabelSet, kValidationLabelSet };
inline constexpr std::array kDataSets = {kTrainSet, kValidationSet,
                                         kTrainLabelSet, kValidationLabelSet};

inline bool IsLabelSet(DataSet set) { return set >= kTrainLabelSet; }
// The set with the labels of `set`, which is kTrainSet or kValidationSet.
DataSet LabelSetOf(DataSet set);

const v1::DataFiles& PlannedFiles(const v1::Plan& plan, DataSet set);
v1::DataFiles& MutablePlannedFiles(v1::Plan& plan, DataSet set);

using Paths = google::protobuf::RepeatedPtrField<std::string>;

// The paths of one DataSet, and the job's key that lists them.
struct DataPaths {
  std::string_view key;
  const Paths& paths;
};

// One entry for each DataSet. It points into `data`.
std::array<DataPaths, 4> AllDataPaths(const v1::DataSpec& data);
// The same lists, without those of data.labels_from if the job lacks that key.
std::vector<Paths*> MutableDataPaths(v1::DataSpec& data);
// Removes all that says where the data is.
void DropDataPaths(v1::DataSpec& data);

}  // namespace lockstep
