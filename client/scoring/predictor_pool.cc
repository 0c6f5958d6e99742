#include "client/scoring/predictor_pool.h"

#include <utility>

#include "absl/status/status_macros.h"
#include "common/kernels/cpu/cpu_device.h"
#include "common/os/resource_limits.h"

namespace lockstep::client {

bool SuitsCopies(const Model& model) {
  return model.encoder.empty() && !model.info.encoding().has_window();
}

PredictorPool::PredictorPool(const Model& model, int threads)
    : model_(model), threads_(threads > 0 ? threads : UsableCores()) {}

absl::StatusOr<Predictor*> PredictorPool::CreateOne(
    std::vector<std::string> weights) {
  return Create(
      {.scores = true, .weights = std::move(weights), .threads = threads_});
}

absl::StatusOr<std::vector<Predictor*>> PredictorPool::CreateParallel(
    const PredictionColumnOptions& columns, const std::string& layer) {
  const bool copies = SuitsCopies(model_);
  std::vector<Predictor*> all(copies ? threads_ : 1);
  for (Predictor*& each : all) {
    ABSL_ASSIGN_OR_RETURN(each, Create({.columns = columns,
                                        .layer = layer,
                                        .threads = copies ? 1 : threads_}));
  }
  return all;
}

absl::StatusOr<Predictor*> PredictorPool::Create(
    const Predictor::Options& options) {
  Device& device = *devices_.emplace_back(NewCpuDevice(options.threads));
  ABSL_ASSIGN_OR_RETURN(auto predictor,
                        Predictor::Create(device, model_, options));
  return predictors_.emplace_back(std::move(predictor)).get();
}

}  // namespace lockstep::client
