// Makes the predictors for one model, and decides how they share the threads.
#pragma once

#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "common/predict/predictor.h"

namespace lockstep::client {

// Whether each thread should have a predictor of its own, so that batches are
// parsed and predicted side by side. They share the weights. Not if the model
// has a text encoder, or for a time series, whose rows must be taken in order.
bool SuitsCopies(const Model& model);

// Owns the predictors that it returns, and their devices. Not thread-safe, but
// each predictor may be used on a thread of its own.
class PredictorPool {
 public:
  // `model` must outlive the pool. Zero `threads` means all the cores.
  PredictorPool(const Model& model, int threads);

  // One predictor that scores, on all the threads. See Predictor::Options for
  // the `weights`.
  absl::StatusOr<Predictor*> CreateOne(std::vector<std::string> weights);

  // One predictor for each thread if SuitsCopies(), and otherwise one for all.
  absl::StatusOr<std::vector<Predictor*>> CreateParallel(
      const PredictionColumnOptions& columns, const std::string& layer);

 private:
  absl::StatusOr<Predictor*> Create(const Predictor::Options& options);

  const Model& model_;
  const int threads_;
  std::vector<std::unique_ptr<Device>> devices_;
  std::vector<std::unique_ptr<Predictor>> predictors_;
};

}  // namespace lockstep::client
