// What a job needs from its data. This is the one place where a model, a loss
// and a schedule become the plain settings that common/data takes.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "common/data/spec/data_config.h"
#include "proto/job.pb.h"

namespace lockstep {

// The result points into `job`, which must have passed CheckKeyRules().
DataConfig DataConfigOf(const v1::JobSpec& job);

// What the loss asks of labels that are numbers.
v1::Label::Range LabelRangeOf(const v1::Loss& loss);
// Gives the label that range, and the class that the loss ignores.
void SetLabelRange(const v1::Loss& loss, v1::Label& label);

// Each output's column of weights, or "". It is empty if none has one.
std::vector<std::string> WeightColumns(const v1::JobSpec& job);
// Whether the labels' losses have weights, from a column or from their classes.
bool IsWeighted(const v1::JobSpec& job);

PassCounts PassCountsOf(const v1::JobSpec& job, int64_t train_rows);

}  // namespace lockstep
