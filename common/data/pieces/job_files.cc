#include "common/data/pieces/job_files.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "common/data/storage/file_list.h"
#include "common/job/job_rules.h"

namespace lockstep {

absl::StatusOr<JobFiles> ListJobFiles(const Storage& storage,
                                      const v1::DataSpec& spec) {
  JobFiles listed;
  std::vector<std::string> named = NamedColumns(spec);
  for (size_t set = 0; set < listed.sets.size(); ++set) {
    const auto [key, paths] = AllDataPaths(spec)[set];
    auto files = ListDataFiles(storage, std::vector(paths.begin(), paths.end()),
                               named, &listed.passed_over);
    if (!files.ok()) {
      return absl::Status(files.status().code(),
                          absl::StrCat(key, ": ", files.status().message()));
    }
    listed.sets[set] = *std::move(files);
    // The validation data may be one partition of a table like the training
    // data.
    if (set > 0 || listed.sets[0].empty()) continue;
    for (const v1::Partition& partition : listed.sets[0][0].partitions())
      named.push_back(partition.column());
  }
  return listed;
}

}  // namespace lockstep
