#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "common/data/data_set.h"
#include "proto/job.pb.h"
#include "proto/plan.pb.h"

namespace lockstep {

// Reads all of a checked job's data and decides how to encode it. Whatever is
// wrong with the data, or with how the job fits it, is InvalidArgument here, so
// that a run with a plan can train.
//
// With an `inherited` encoding, it only counts and checks the rows.
absl::StatusOr<v1::Plan> MakePlan(const v1::JobSpec& job,
                                  const v1::Encoding* inherited = nullptr,
                                  const Interrupted& interrupted = nullptr);

// Where `paths` now lead to each of the `planned` files, in the planned order.
// Files are known by their contents, so they may have been moved or renamed.
// One that has changed, gone or been added is InvalidArgument, by name.
absl::StatusOr<std::vector<std::string>> LocateFiles(
    const google::protobuf::RepeatedPtrField<std::string>& paths,
    const v1::DataFiles& planned, const Interrupted& interrupted = nullptr);

}  // namespace lockstep
