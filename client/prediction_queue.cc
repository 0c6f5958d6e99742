#include "client/prediction_queue.h"

#include <utility>

namespace lockstep::client {

PredictionQueue::PredictionQueue(const std::vector<Predictor*>& predictors,
                                 Columns columns, TableWriter& writer)
    : columns_(std::move(columns)), writer_(writer) {
  for (Predictor* const predictor : predictors) {
    threads_.emplace_back([this, predictor] {
      while (const auto taken = waiting_.Take()) {
        Task& task = **taken;
        task.done.set_value(predictor->Predict(task.batch, columns_.features,
                                               absl::MakeSpan(task.added)));
      }
    });
  }
}

PredictionQueue::~PredictionQueue() { waiting_.Close(); }

absl::Status PredictionQueue::Add(const Batch& batch) {
  unwritten_.push_back(
      std::make_shared<Task>(batch.With(batch.values()), columns_.added));
  waiting_.Post(unwritten_.back());
  if (unwritten_.size() > 2 * threads_.size()) WriteOldest();
  return status_;
}

absl::Status PredictionQueue::Drain() {
  while (!unwritten_.empty()) WriteOldest();
  return status_;
}

void PredictionQueue::WriteOldest() {
  Task& task = *unwritten_.front();
  status_.Update(task.result.get());
  if (status_.ok())
    status_ = writer_.Write(task.batch.Only(columns_.kept), task.added);
  unwritten_.pop_front();
}

}  // namespace lockstep::client
