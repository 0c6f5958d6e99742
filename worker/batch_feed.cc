#include "worker/batch_feed.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "common/data/row_encoder.h"
#include "common/job/job_rules.h"
#include "common/kernels/random.h"

namespace lockstep::worker {

BatchFeed::BatchFeed(const v1::JobSpec& job, const v1::Plan& plan,
                     LaneRange held, std::vector<LaneRows> rows)
    : seed_(job.seed()),
      lanes_(plan.lanes()),
      held_(held),
      width_(EncodedWidth(plan.encoding())),
      train_rows_(plan.train_rows()),
      validation_rows_(plan.validation_rows()),
      batch_size_(std::min(job.batch_size(), train_rows_)),
      steps_per_pass_(StepsPerPass(job, train_rows_)),
      rows_(std::move(rows)),
      order_(held.count) {}

int64_t BatchFeed::max_rows() const {
  return std::min(batch_size_, LaneShare(batch_size_, lanes_, 0) * held_.count);
}

LaneLayout BatchFeed::Layout(int64_t batch, int64_t rows) const {
  const int64_t first = batch * batch_size_;
  return {lanes_, held_, static_cast<int>(first % lanes_),
          std::min(batch_size_, rows - first)};
}

LaneLayout BatchFeed::TrainingLayout(int64_t step) const {
  return Layout(step % steps_per_pass_, train_rows_);
}

void BatchFeed::FillTraining(int64_t step, const BatchSlots& slots) {
  const int64_t pass = step / steps_per_pass_;
  if (pass != shuffled_pass_) Shuffle(pass);
  const Random keys = Random(seed_, Random::kDropout).Fork(pass);
  const LaneLayout layout = TrainingLayout(step);
  for (int i = 0; i < held_.count; ++i) {
    const int lane = held_.first + i;
    int64_t index =
        LaneShare(step % steps_per_pass_ * batch_size_, lanes_, lane);
    for (int64_t slot = layout.Start(lane), end = layout.Start(lane + 1);
         slot < end; ++slot, ++index) {
      Copy(rows_[i].train, order_[i][index], slots, slot);
      slots.row_keys[slot] = keys.Bits(index * lanes_ + lane);
    }
  }
}

int64_t BatchFeed::validation_batches() const {
  return (validation_rows_ + batch_size_ - 1) / batch_size_;
}

LaneLayout BatchFeed::FillValidation(int64_t batch,
                                     const BatchSlots& slots) const {
  const LaneLayout layout = Layout(batch, validation_rows_);
  for (int i = 0; i < held_.count; ++i) {
    const int lane = held_.first + i;
    int64_t index = LaneShare(batch * batch_size_, lanes_, lane);
    for (int64_t slot = layout.Start(lane), end = layout.Start(lane + 1);
         slot < end; ++slot)
      Copy(rows_[i].validation, index++, slots, slot);
  }
  return layout;
}

void BatchFeed::Shuffle(int64_t pass) {
  for (int i = 0; i < held_.count; ++i) {
    const Random random =
        Random(seed_, Random::kShuffle).Fork(pass).Fork(held_.first + i);
    std::vector<int32_t>& order = order_[i];
    order.resize(rows_[i].train.size());
    // Fisher and Yates's shuffle, building the order as it goes.
    for (int32_t row = 0; row < std::ssize(order); ++row) {
      const uint64_t place = random.Below(row, row + 1);
      order[row] = order[place];
      order[place] = row;
    }
  }
  shuffled_pass_ = pass;
}

void BatchFeed::Copy(const EncodedRows& rows, int64_t index,
                     const BatchSlots& slots, int64_t slot) const {
  std::memcpy(&slots.features[slot * width_], &rows.features[index * width_],
              width_ * sizeof(float));
  slots.labels[slot] = rows.labels[index];
}

}  // namespace lockstep::worker
