// A job as a flat list of keys and values, to show and to compare.
#pragma once

#include <string>
#include <vector>

#include "client/display/output.h"
#include "proto/job.pb.h"

namespace lockstep::client {

// An object from paths, as --set takes them, to values. It has what the job
// sets, and the batch size, epochs, seed and learning rate in any case.
Json SettingsJson(const v1::JobSpec& job);

// For each job, the settings in which the jobs for its label are not all alike.
// A default counts as if it were written out.
std::vector<Json> Differences(const std::vector<const v1::JobSpec*>& jobs);

// "key=value" for each.
std::vector<std::string> Assignments(const Json& settings);

}  // namespace lockstep::client
