#include "client/scoring/prediction_queue.h"

#include <chrono>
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
  // The queue holds more batches than there are threads, so that a thread that
  // is descheduled for a while does not stall the others.
  constexpr size_t kSlack = 12;
  const auto is_done = [](const Task& task) {
    return task.result.wait_for(std::chrono::seconds(0)) ==
           std::future_status::ready;
  };
  while (unwritten_.size() > threads_.size() + kSlack ||
         (!unwritten_.empty() && is_done(*unwritten_.front())))
    WriteOldest();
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
