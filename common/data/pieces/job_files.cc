#include "common/data/pieces/job_files.h"

#include <utility>

#include "absl/status/status_macros.h"
#include "common/data/spec/data_spec.h"
#include "common/data/spec/image_options.h"
#include "common/data/storage/file_list.h"
#include "common/data/storage/fingerprint.h"

namespace lockstep {

absl::StatusOr<JobFiles> ListJobFiles(const Storage& storage,
                                      const DataConfig& config) {
  JobFiles listed;
  std::vector<std::string> named = NamedColumns(config);
  for (const DataSet set : kDataSets) {
    const auto [key, paths] = AllDataPaths(config.spec)[set];
    auto files =
        ListDataFiles(storage, std::vector(paths.begin(), paths.end()),
                      config.spec.snapshots(), named, &listed.passed_over,
                      HasImages(config.spec) && !IsLabelSet(set));
    ABSL_RETURN_IF_ERROR(files.status()).SetPrepend() << key << ": ";
    listed.sets[set] = *std::move(files);
    // The later sets need the training files' partition columns too, even where
    // their path leads into a single partition.
    if (set != kTrainSet || listed.sets[set].empty()) continue;
    for (const v1::Partition& partition : listed.sets[set][0].partitions())
      named.push_back(partition.column());
  }
  return listed;
}

absl::StatusOr<v1::Plan> LocatePlan(const Storage& storage,
                                    const DataConfig& config, v1::Plan plan,
                                    const Interrupted& interrupted) {
  ABSL_ASSIGN_OR_RETURN(const JobFiles present, ListJobFiles(storage, config));
  for (const DataSet set : kDataSets) {
    v1::DataFiles& files = MutablePlannedFiles(plan, set);
    ABSL_ASSIGN_OR_RETURN(files, LocateFiles(storage, present.sets[set],
                                             std::move(files), interrupted));
  }
  return plan;
}

}  // namespace lockstep
