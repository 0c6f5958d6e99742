// Checks that a job's keys agree with each other, and answers questions that
// follow from the job alone, without its data or its network. Errors have the
// form that key_names.h describes.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "common/data/spec/data_spec.h"
#include "proto/job.pb.h"

namespace lockstep {

// Checks each key, and that the keys agree with each other.
// Returns InvalidArgument for the job's first mistake. The rest of lockstep
// assumes a job that has passed.
absl::Status CheckJob(const v1::JobSpec& job);
absl::Status CheckCsvOptions(const v1::CsvOptions& csv);

// The name of the case that a layer, loss, optimizer or metric has picked, for
// display. To act on the case, switch over kind_case().
std::string CaseName(const google::protobuf::Message& choice);

// What messages call one training example.
inline std::string_view ExampleName(const v1::JobSpec& job) {
  return job.data().has_window() ? "window" : "row";
}
bool HasValidation(const v1::JobSpec& job);
// The job's `lanes`. By default it is the largest power of two, up to 16, that
// leaves each lane 16 rows of a batch.
int LaneCount(const v1::JobSpec& job);
// A pass sees each training row once. An epoch is one pass unless the job sets
// steps_per_epoch.
int64_t StepsPerPass(const v1::JobSpec& job, int64_t train_rows);
int64_t StepsPerEpoch(const v1::JobSpec& job, int64_t train_rows);

// The values of data.text.encoder and of each pretrained layer's `model`.
std::vector<std::string*> MutableModelNames(v1::JobSpec& job);
// Whether such a name is written as a path. If not, it is a Hub model's.
inline bool IsModelFolder(std::string_view model) {
  return model.starts_with('/') || model.starts_with('.') ||
         model.starts_with('~');
}
// The last part of that path or Hub id.
std::string ShortModelName(std::string_view model);
// Keeps only the names of such folders, so that the job does not depend on
// where they were.
void DropModelPaths(v1::JobSpec& job);

// Whether one job can resume from the other's checkpoint: they differ at most
// in `epochs`, `workers`, `checkpoint` and paths. If not, `differences` says
// how.
bool IsSameTraining(v1::JobSpec a, v1::JobSpec b,
                    std::string* differences = nullptr);

}  // namespace lockstep
