#include "common/data/loader/window_rows.h"

#include "absl/memory/memory.h"
#include "absl/status/status_macros.h"
#include "common/data/loader/lane_order.h"

namespace lockstep {

WindowRows::WindowRows(const DataConfig& config, const v1::Plan& plan)
    : seed_(config.seed),
      lanes_(plan.lanes()),
      encoding_(plan.encoding()),
      encoder_(encoding_, config.WeightColumns()),
      train_table_(encoding_, encoder_),
      validation_table_(encoding_, encoder_) {}

absl::StatusOr<std::unique_ptr<WindowRows>> WindowRows::Load(
    const Storage& storage, const DataConfig& config, const v1::Plan& plan,
    LaneRange held, const Interrupted& interrupted) {
  auto rows = absl::WrapUnique(new WindowRows(config, plan));
  SeriesTable& train = rows->train_table_;
  SeriesTable& validation = rows->validation_table_;
  ABSL_RETURN_IF_ERROR(
      train.Load(storage, config, plan, kTrainSet, interrupted));
  ABSL_RETURN_IF_ERROR(
      validation.Load(storage, config, plan, kValidationSet, interrupted));

  const Windows windows =
      train.Cut(config.spec.window(), config.spec.validation_split());
  const Random assignment(config.seed, Random::kRowsToLanes);
  for (size_t i = 0; i < windows.train.size(); ++i) {
    rows->train_.push_back(train.RowAt(
        windows.train[assignment.Permute(i, windows.train.size())]));
  }
  for (const int32_t start : windows.validation)
    rows->validation_.push_back(train.RowAt(start));
  const Windows others = validation.Cut(config.spec.window(), 0);
  for (const int32_t start : others.train)
    rows->validation_.push_back(validation.RowAt(start));
  if (std::ssize(rows->train_) != plan.train_rows() ||
      std::ssize(rows->validation_) != plan.validation_rows())
    return storage.ChangedError(plan.train().files(0));
  rows->held_ = held;
  return rows;
}

bool WindowRows::Hold(LaneRange held, PassCounts /*passes*/) {
  held_ = held;
  shuffled_pass_ = -1;
  return true;
}

absl::StatusOr<bool> WindowRows::Prepare(const Range& range, bool /*wait*/) {
  validating_ = range.validation;
  if (validating_ || range.pass == shuffled_pass_) return true;
  orders_.clear();
  for (int lane = held_.first; lane < held_.end(); ++lane) {
    orders_.push_back(
        Shuffled(Random(seed_, Random::kShuffle).Fork(range.pass).Fork(lane),
                 LaneShare(train_.size(), lanes_, lane)));
  }
  shuffled_pass_ = range.pass;
  return true;
}

void WindowRows::Gather(int lane, int64_t begin,
                        absl::Span<const float*> rows) const {
  for (const float*& row : rows) {
    row = validating_
              ? validation_[begin * lanes_ + lane]
              : train_[int64_t{orders_[lane - held_.first][begin]} * lanes_ +
                       lane];
    ++begin;
  }
}

}  // namespace lockstep
