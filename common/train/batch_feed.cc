#include "common/train/batch_feed.h"

#include <algorithm>

#include "absl/status/status_macros.h"
#include "common/base/random.h"
#include "common/data/features/network_ports.h"
#include "common/job/data_needs.h"
#include "common/job/job_rules.h"

namespace lockstep {

BatchFeed::BatchFeed(const v1::JobSpec& job, const v1::Plan& plan,
                     LaneRange held, LaneRows& rows, Device* device)
    : seed_(job.seed()),
      lanes_(plan.lanes()),
      held_(held),
      row_layout_(plan.encoding(), !WeightColumns(job).empty()),
      train_rows_(plan.train_rows()),
      validation_rows_(plan.validation_rows()),
      batch_size_(std::min(job.batch_size(), train_rows_)),
      steps_per_pass_(StepsPerPass(job, train_rows_)),
      rows_(rows),
      device_(device),
      packed_(max_rows()) {
  for (const Target& target : TargetsOf(plan.encoding())) {
    const auto& weights = plan.class_weights().empty()
                              ? target.labels[0]->class_weights()
                              : plan.class_weights();
    if (weights.empty()) continue;
    class_weights_.push_back(
        {target.first, target.count, target.labels[0]->multiple(),
         std::vector<float>(weights.begin(), weights.end())});
  }
}

void BatchFeed::ClassWeights::Apply(const float* labels,
                                    float* of_labels) const {
  for (int64_t i = 0; i < count; ++i) {
    // A missing label is NaN, and a token without a tag has -1.
    if (const float label = labels[first + i];
        multiple ? label > 0 : label >= 0) {
      of_labels[first + i] =
          weights[multiple ? i : static_cast<int64_t>(label)];
    }
  }
}

int64_t BatchFeed::MaxRows(int64_t batch_rows, int lanes, int held_lanes) {
  return std::min(batch_rows, LaneShare(batch_rows, lanes, 0) * held_lanes);
}

LaneLayout BatchFeed::Layout(int64_t batch, int64_t rows) const {
  const int64_t first = batch * batch_size_;
  return {lanes_, held_, static_cast<int>(first % lanes_),
          std::min(batch_size_, rows - first)};
}

LaneRows::Range BatchFeed::RangeOf(bool validation, int64_t pass,
                                   int64_t batch) const {
  const int64_t first = batch * batch_size_;
  const int64_t end = std::min(first + batch_size_,
                               validation ? validation_rows_ : train_rows_);
  return {validation, pass, first / lanes_, LaneShare(end, lanes_, 0)};
}

LaneLayout BatchFeed::TrainingLayout(int64_t step) const {
  return Layout(step % steps_per_pass_, train_rows_);
}

absl::StatusOr<bool> BatchFeed::FillTraining(int64_t step, bool wait,
                                             const BatchSlots& slots) {
  absl::StatusOr<bool> filled =
      Fill(/*validation=*/false, step / steps_per_pass_, step % steps_per_pass_,
           wait, slots);
  if (filled.value_or(false)) {
    rows_.Expect(RangeOf(/*validation=*/false, (step + 1) / steps_per_pass_,
                         (step + 1) % steps_per_pass_));
  }
  return filled;
}

int64_t BatchFeed::validation_batches() const {
  return (validation_rows_ + batch_size_ - 1) / batch_size_;
}

absl::StatusOr<LaneLayout> BatchFeed::FillValidation(int64_t epoch,
                                                     int64_t batch,
                                                     const BatchSlots& slots) {
  ABSL_RETURN_IF_ERROR(
      Fill(/*validation=*/true, epoch, batch, /*wait=*/true, slots).status());
  return Layout(batch, validation_rows_);
}

// `first` is the position of the batch's first row in its pass.
void BatchFeed::FillLane(int lane, int64_t first, const LaneLayout& layout,
                         const Random& keys, const BatchSlots& slots) {
  int64_t index = LaneShare(first, lanes_, lane);
  const int64_t begin = layout.Start(lane);
  const int64_t end = layout.Start(lane + 1);
  const auto examples = absl::MakeSpan(packed_).subspan(begin, end - begin);
  rows_.Gather(lane, index, examples);
  for (int64_t slot = begin; slot < end; ++slot)
    slots.row_keys[slot] = keys.Bits(index++ * lanes_ + lane);
  row_layout_.Fill(examples, slots, begin);
}

absl::StatusOr<bool> BatchFeed::Fill(bool validation, int64_t pass,
                                     int64_t batch, bool wait,
                                     const BatchSlots& slots) {
  const LaneLayout layout =
      Layout(batch, validation ? validation_rows_ : train_rows_);
  const int64_t first = batch * batch_size_;
  ABSL_ASSIGN_OR_RETURN(const bool ready,
                        rows_.Prepare(RangeOf(validation, pass, batch), wait));
  if (!ready) return false;

  // A row's dropout key comes from its position in the pass, so it does not
  // depend on which worker holds the row.
  const Random keys = Random(seed_, Random::kDropout).Fork(pass);
  // Less is not worth waking another core for. Each core then tends to get the
  // rows that it has filled.
  constexpr int64_t kFloatsForACore = 4096;
  const auto tasks = static_cast<int>(std::min<int64_t>(
      {device_ == nullptr ? 0 : device_->cores(), held_.count,
       layout.rows() * row_layout_.input_width() / kFloatsForACore}));
  const auto fill = [&](int begin, int end) {
    for (int lane = held_.first + begin; lane < held_.first + end; ++lane)
      FillLane(lane, first, layout, keys, slots);
  };
  if (tasks > 1) {
    device_->RunOnCores(tasks, [&](int task, int /*index*/, Device& /*core*/) {
      fill(held_.count * task / tasks, held_.count * (task + 1) / tasks);
    });
  } else {
    fill(0, held_.count);
  }
  // As in Keras, class weights apply only to training.
  if (validation) return true;
  for (const ClassWeights& output : class_weights_) {
    for (int64_t slot = 0, end = layout.rows(); slot < end; ++slot) {
      const int64_t at = slot * row_layout_.example_labels();
      output.Apply(&slots.labels[at], &slots.weights[at]);
    }
  }
  return true;
}

}  // namespace lockstep
