// Flattens a job into keys and values, as --set writes them. `inspect` lists a
// run's settings this way, and `runs` shows how the runs differ.
#pragma once

#include <string>
#include <vector>

#include "client/display/output.h"
#include "proto/job.pb.h"

namespace lockstep::client {

// An object from key paths to values. It has every key that the job sets, and
// always the batch size, epochs, seed and learning rate.
Json SettingsJson(const v1::JobSpec& job);

// For each job, the settings that set it apart: those that are not the same in
// all the jobs that predict its label. A default counts as if it were written
// out.
std::vector<Json> Differences(const std::vector<const v1::JobSpec*>& jobs);

// Spells each setting as "key=value".
std::vector<std::string> Assignments(const Json& settings);

}  // namespace lockstep::client
