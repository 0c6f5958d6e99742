// What `predict` writes for a time series. `added` are the predictor's
// Columns(). Both return the number of rows.
#pragma once

#include <string>
#include <vector>

#include "client/scoring/model_session.h"

namespace lockstep::client {

// For each row: its `kept` columns, and the forecast from the rows before it.
absl::StatusOr<int64_t> WriteSeriesRows(const ModelSession& session,
                                        Predictor& predictor,
                                        const std::vector<std::string>& kept,
                                        std::vector<AddedColumn> added,
                                        TableWriter& writer);

// The values after each series' last row, with a row for each step.
absl::StatusOr<int64_t> WriteForecast(const ModelSession& session,
                                      Predictor& predictor,
                                      std::vector<AddedColumn> added,
                                      TableWriter& writer);

}  // namespace lockstep::client
