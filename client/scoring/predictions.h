// The work of `lockstep predict`: reads the input files, and writes a table of
// some of their columns with the model's predictions beside them.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/scoring/input_files.h"
#include "client/scoring/predictor_pool.h"
#include "common/data/tables/table_writer.h"

namespace lockstep::client {

// What the table holds. Each field is the flag of the same name.
struct PredictionOptions {
  // The file's name, whose ending chooses the format. Empty means CSV.
  std::string output;
  // By default it is `layer`, or else "prediction".
  std::string prediction_column;
  std::string layer;
  // The input columns to copy. Empty means all, unless `keep_none` is set.
  std::vector<std::string> keep;
  bool keep_none = false;
  bool encoded = false;
  bool probabilities = false;
  bool forecast = false;
  bool verbatim = false;
};

// Passes the table's bytes to `sink`, and returns the number of rows. Notes on
// the data go to stderr. An error may come after part of the table.
absl::StatusOr<int64_t> WritePredictions(const PredictionOptions& options,
                                         const InputFiles& inputs,
                                         PredictorPool& pool,
                                         const TableWriter::Sink& sink);

}  // namespace lockstep::client
