#pragma once

#include <vector>

#include "client/model_session.h"
#include "common/data/series_table.h"

namespace lockstep::client {

// Whether numeric labels are among the features. The functions below then need
// a table with labels.
bool ReadsOwnPast(const v1::Encoding& encoding);

// Reads all the session's files into `table`, and sorts it.
absl::Status ReadSeries(const ModelSession& session, bool with_labels,
                        SeriesTable& table);

// For each row, as the files have them: the window before it, or null if its
// series has too few rows or no label by then.
std::vector<const float*> WindowsBeforeRows(const SeriesTable& table,
                                            const Predictor& predictor);

// The values after each series' last row, as a table with a row for each step.
// `predictions` are the predictor's Columns().
absl::StatusOr<std::vector<AddedColumn>> Forecast(
    const SeriesTable& table, Predictor& predictor,
    std::vector<AddedColumn> predictions);

}  // namespace lockstep::client
