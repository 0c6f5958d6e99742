// A model that predicts from rows in memory, for many threads at once. The C
// API in c_api.cc is a thin layer over it.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/library/predictor_leases.h"
#include "common/data/tables/memory_table.h"

namespace lockstep::client {

struct PredictedRows {
  std::shared_ptr<arrow::RecordBatch> rows;
  std::vector<std::string> notes;
};

// Thread-safe.
class LoadedModel {
 public:
  explicit LoadedModel(Model model);

  // The JSON that docs/library.md describes.
  const std::string& description() const { return description_; }

  // Zero `threads` means all the cores. The calling thread is one of them.
  // `layer` is as in Predictor::Options.
  absl::StatusOr<PredictedRows> Predict(const MemoryTable& table,
                                        PredictionColumnOptions options,
                                        const std::string& layer, int threads);

 private:
  // What the two functions below need of a call.
  struct Request {
    const MemoryTable& table;
    const PredictionColumnOptions& options;
    const std::string& layer;
    const std::vector<std::string>& features;
    int threads;
  };

  // For a model without a window, whose rows are independent.
  absl::Status PredictRows(const Request& request, TableWriter& writer,
                           std::vector<std::string>& notes);
  absl::Status PredictSeries(const Request& request, TableWriter& writer,
                             std::vector<std::string>& notes);

  const Model model_;
  const std::vector<std::string> features_;
  const std::string description_;
  const int cores_;
  PredictorLeases predictors_;
};

}  // namespace lockstep::client
