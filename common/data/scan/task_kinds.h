// The kinds of scan task, in the order in which the first pass has them.
// Each has a file of its own, and writes what it finds to the context's result.
#pragma once

#include "absl/status/status.h"

namespace lockstep {

class TaskContext;

// Fingerprints the files, and cuts them into pieces.
absl::Status RunOutlineTask(TaskContext& context);

// Counts the rows and the classes, and gathers evidence of the columns' kinds.
absl::Status RunSurveyTask(TaskContext& context);

// Samples the keys by which data.validation_split is to cut the rows.
absl::Status RunSplitTask(TaskContext& context);

// Gathers each column's statistics from the training rows.
absl::Status RunFitTask(TaskContext& context);

// Encodes every row and keeps none, to find a bad one before training does.
absl::Status RunEncodingTask(TaskContext& context);

// For a survey, or for the merged surveys, with more classes than the limit.
absl::Status TooManyClassesError(std::string_view key);

}  // namespace lockstep
