// Overlaps reading with prediction, for `predict` on a model without a window.
#pragma once

#include <deque>
#include <future>
#include <memory>
#include <thread>
#include <vector>

#include "absl/status/status.h"
#include "common/data/tables/table_writer.h"
#include "common/os/mailbox.h"
#include "common/predict/predictor.h"

namespace lockstep::client {

// Predicts batches in parallel, on one thread for each predictor, while the
// caller reads on. It writes them in the order in which they came, and holds
// only a few at a time. Only one thread may call it, and that thread does the
// writing.
class PredictionQueue {
 public:
  struct Columns {
    // Indices of columns in each batch.
    std::vector<int> features;
    std::vector<int> kept;
    // What Predictor::Columns() returned.
    std::vector<AddedColumn> added;
  };

  // The predictors and the writer must outlive it.
  PredictionQueue(const std::vector<Predictor*>& predictors, Columns columns,
                  TableWriter& writer);
  ~PredictionQueue();

  // An error may be that of an earlier batch. Whatever `batch` points to must
  // last until Drain() returns.
  absl::Status Add(const Batch& batch);
  // Waits for every batch, and returns the first error.
  absl::Status Drain();

 private:
  struct Task {
    Batch batch;
    std::vector<AddedColumn> added;
    std::promise<absl::Status> done;
    std::future<absl::Status> result = done.get_future();
  };

  void WriteOldest();

  const Columns columns_;
  TableWriter& writer_;
  absl::Status status_;
  std::deque<std::shared_ptr<Task>> unwritten_;
  Mailbox<std::shared_ptr<Task>> waiting_;
  std::vector<std::jthread> threads_;
};

}  // namespace lockstep::client
