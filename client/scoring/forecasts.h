// What `predict` writes for a time series. In both functions, `added` is what
// Predictor::Columns() returned, and the result is the number of rows written.
#pragma once

#include <string>
#include <vector>

#include "client/scoring/input_files.h"
#include "common/predict/predictor.h"

namespace lockstep::client {

// Writes each row's `kept` columns, and its prediction from the rows before it.
absl::StatusOr<int64_t> WriteSeriesRows(const InputFiles& inputs,
                                        Predictor& predictor,
                                        const std::vector<std::string>& kept,
                                        std::vector<AddedColumn> added,
                                        TableWriter& writer);

// Writes the values that follow each series' last row, one row for each step of
// the horizon.
absl::StatusOr<int64_t> WriteForecast(const InputFiles& inputs,
                                      Predictor& predictor,
                                      std::vector<AddedColumn> added,
                                      TableWriter& writer);

}  // namespace lockstep::client
