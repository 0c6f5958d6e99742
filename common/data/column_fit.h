#pragma once

#include "absl/status/statusor.h"
#include "common/data/column_survey.h"
#include "common/data/data_set.h"
#include "proto/plan.pb.h"

namespace lockstep {

// Fits each feature's scaling or categories on the training rows alone. A
// regression's label gets the scaling that standardises it; a classifier's is
// left for the caller to fill, since its classes depend on the network.
absl::StatusOr<v1::Encoding> FitColumns(const DataSet& data,
                                        const v1::DataSpec& spec,
                                        bool classifier, const Survey& survey,
                                        const ValidationSplit& split);

}  // namespace lockstep
