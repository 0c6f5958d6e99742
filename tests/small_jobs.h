// Jobs for the tests that need one but read no file.
#pragma once

#include <string>
#include <vector>

#include "proto/job.pb.h"

namespace lockstep {

// A checked regression job on data.csv, changed by --set `overrides`.
v1::JobSpec SmallJob(const std::vector<std::string>& overrides = {});

}  // namespace lockstep
