// The inputs that a job gives its network. A job has one, described by keys
// directly under `data`, or it names several under data.inputs.
#pragma once

#include <string>
#include <vector>

#include "proto/job.pb.h"

namespace lockstep {

// What layers call the input of a job without data.inputs.
inline constexpr char kOnlyInput[] = "input";

// The job's inputs in order, whichever way it writes them.
std::vector<v1::InputSpec> InputsOf(const v1::DataSpec& data);

// Where an input's keys are, for messages: "data" or "data.inputs.NAME".
std::string InputKey(const v1::DataSpec& data, int input);

// Whether every column that has no other use is a feature. Otherwise only those
// that the job names are read.
inline bool TakesOtherColumns(const v1::DataSpec& data) {
  return data.inputs().empty() && !data.has_ids() && !data.has_image() &&
         data.features().empty();
}

// The columns that an input under data.inputs reads, besides those of its text
// or its ids: its `features`, and then any others whose kind it lists.
std::vector<std::string> NamedFeatures(const v1::InputSpec& input);

// Whether its numbers are to get a mean of 0 and a deviation of 1.
inline bool AsksToStandardise(const v1::InputSpec& input) {
  return !input.has_divide_by() && input.standardize();
}

}  // namespace lockstep
