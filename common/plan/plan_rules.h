// The planner's steps that concern the files and the plan as a whole, in the
// order in which it takes them.
#pragma once

#include "absl/status/status.h"
#include "common/data/spec/data_config.h"
#include "common/data/spec/data_spec.h"
#include "common/data/storage/storage.h"
#include "common/data/tables/table_file.h"
#include "proto/plan.pb.h"

namespace lockstep {

// Puts the files that the job's paths lead to into the plan.
absl::Status PlanFiles(const Storage& storage, const DataConfig& config,
                       v1::Plan& plan);

// Refuses a set of files without rows, and labels that do not pair up with
// them.
absl::Status CheckOutlines(const v1::DataSpec& spec, const v1::Plan& plan);

// Records the columns of the `first` training file, which every other file and
// every input to the model is compared with.
void RecordColumns(const TableFile& first, v1::Encoding& encoding);

// Tells of the rows of a set that image.on_error has left out. Fails if those
// are all.
absl::Status NoteBrokenImages(const v1::DataSpec& spec, DataSet set,
                              v1::Plan& plan);

// Sets the plan's train_rows, and its validation_rows to those that
// data.validation_split sets aside. Fails if either part would be empty.
absl::Status CountSplit(const DataConfig& config, v1::Plan& plan);
// Adds the rows of data.validation to those. Fails if it has none.
absl::Status CountValidation(const DataConfig& config, v1::Plan& plan);

// Tells of the files whose last row is left out because it holds totals.
void NoteTotalRows(v1::Plan& plan);

// Refuses a run that would waste its epochs, or whose model file or checkpoints
// would be too large to open.
absl::Status CheckPlan(const v1::JobSpec& job, const v1::Plan& plan);

}  // namespace lockstep
