// Decides what kind of feature a column is, from what all its cells look like.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "common/data/batch/batch.h"
#include "proto/scan.pb.h"

namespace lockstep {

// For a column whose type leaves something open.
absl::Status AddEvidence(Batch& batch, int column, Rows rows,
                         v1::ColumnEvidence& evidence);

// `later` is about the rows after those of `evidence`.
void MergeEvidence(const v1::ColumnEvidence& later,
                   v1::ColumnEvidence& evidence);

// A feature with its kind, and nothing fitted. A column that mixes numbers with
// a few words is an error, never categories, and so are ambiguous dates.
absl::StatusOr<v1::Feature> DecideFeature(const std::string& column,
                                          const v1::ColumnEvidence& evidence,
                                          const v1::CsvOptions& csv);

// The same for a column of data.features, which the job's lists of columns, a
// file's types and a time zone have a say in. Adds what the user should know to
// `notes`.
absl::StatusOr<v1::Feature> ChooseFeature(const std::string& column,
                                          const v1::ColumnEvidence& evidence,
                                          const v1::DataSpec& spec,
                                          std::vector<std::string>& notes);

}  // namespace lockstep
