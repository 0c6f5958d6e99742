#include "common/data/loader/window_rows.h"

#include "absl/memory/memory.h"
#include "absl/status/status_macros.h"
#include "common/data/loader/lane_order.h"

namespace lockstep::worker {

WindowRows::WindowRows(const v1::JobSpec& job, const v1::Plan& plan)
    : seed_(job.seed()),
      lanes_(plan.lanes()),
      encoding_(plan.encoding()),
      encoder_(encoding_, job.data().weight()),
      train_table_(encoding_, encoder_),
      validation_table_(encoding_, encoder_) {}

absl::StatusOr<std::unique_ptr<WindowRows>> WindowRows::Load(
    const Storage& storage, const v1::JobSpec& job, const v1::Plan& plan,
    LaneRange held, const Interrupted& interrupted) {
  auto rows = absl::WrapUnique(new WindowRows(job, plan));
  SeriesTable& train = rows->train_table_;
  SeriesTable& apart = rows->validation_table_;
  ABSL_RETURN_IF_ERROR(train.Load(
      storage, job, plan.train(),
      std::vector(plan.empty_columns().begin(), plan.empty_columns().end()),
      interrupted));
  ABSL_RETURN_IF_ERROR(
      apart.Load(storage, job, plan.validation(), {}, interrupted));

  const Windows windows =
      train.Cut(job.data().window(), job.data().validation_split());
  const Random deal(job.seed(), Random::kDeal);
  for (size_t i = 0; i < windows.train.size(); ++i) {
    rows->train_.push_back(
        train.RowAt(windows.train[deal.Permute(i, windows.train.size())]));
  }
  for (const int32_t start : windows.validation)
    rows->validation_.push_back(train.RowAt(start));
  const Windows others = apart.Cut(job.data().window(), 0);
  for (const int32_t start : others.train)
    rows->validation_.push_back(apart.RowAt(start));
  if (std::ssize(rows->train_) != plan.train_rows() ||
      std::ssize(rows->validation_) != plan.validation_rows())
    return storage.ChangedError(plan.train().files(0));
  rows->Hold(job, held);
  return rows;
}

bool WindowRows::Hold(const v1::JobSpec& /*job*/, LaneRange held) {
  held_ = held;
  shuffled_pass_ = -1;
  return true;
}

absl::StatusOr<bool> WindowRows::Prepare(const Stretch& stretch,
                                         bool /*wait*/) {
  validating_ = stretch.validation;
  if (validating_ || stretch.pass == shuffled_pass_) return true;
  orders_.clear();
  for (int lane = held_.first; lane < held_.end(); ++lane) {
    orders_.push_back(
        Shuffled(Random(seed_, Random::kShuffle).Fork(stretch.pass).Fork(lane),
                 LaneShare(train_.size(), lanes_, lane)));
  }
  shuffled_pass_ = stretch.pass;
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

}  // namespace lockstep::worker
