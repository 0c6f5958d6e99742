// Lends one model's predictors to the threads that call the library, so that a
// call seldom has to make one.
#pragma once

#include <condition_variable>
#include <list>
#include <memory>
#include <mutex>

#include <string>
#include "absl/status/statusor.h"
#include "common/predict/predictor.h"

namespace lockstep::client {

// The predictors that are lent have no more threads together than there are
// cores, and further callers wait their turn. Thread-safe.
class PredictorLeases {
 public:
  // `model` must outlive it.
  PredictorLeases(const Model& model, int cores)
      : model_(model), cores_(cores) {}

  // Calls `use` with a predictor that computes on `threads` threads, which are
  // no more than the cores. `layer` is as in Predictor::Options.
  absl::Status With(int threads, const std::string& layer,
                    absl::FunctionRef<absl::Status(Predictor&)> use);

 private:
  struct Lease {
    int threads = 0;
    std::string layer;
    std::unique_ptr<Device> device;
    std::unique_ptr<Predictor> predictor;
  };

  const Model& model_;
  const int cores_;
  std::mutex mutex_;  // Guards the rest.
  std::condition_variable returned_;
  int threads_lent_ = 0;
  std::list<Lease> idle_;
};

}  // namespace lockstep::client
