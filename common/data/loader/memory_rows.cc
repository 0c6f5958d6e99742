#include "common/data/loader/memory_rows.h"

#include "absl/status/status_macros.h"
#include "common/data/loader/lane_order.h"
#include "common/data/pieces/packed_reader.h"

namespace lockstep {

MemoryRows::MemoryRows(const DataConfig& config, const v1::Plan& plan,
                       LaneRange held)
    : seed_(config.seed),
      all_lanes_(plan.lanes()),
      width_(RowLayout(plan.encoding(), config.HasWeightColumns()).width()),
      held_(held),
      lanes_(held.count) {
  for (int i = 0; i < held.count; ++i) {
    lanes_[i].train.resize(
        width_ * LaneShare(plan.train_rows(), all_lanes_, held.first + i));
    lanes_[i].validation.resize(
        width_ * LaneShare(plan.validation_rows(), all_lanes_, held.first + i));
  }
}

absl::StatusOr<std::unique_ptr<MemoryRows>> MemoryRows::Load(
    const Storage& storage, const DataConfig& config, const v1::Plan& plan,
    LaneRange held, const ReadOptions& options) {
  auto rows = std::make_unique<MemoryRows>(config, plan, held);
  const Random assignment(config.seed, Random::kRowsToLanes);
  int64_t train_rows = 0;
  int64_t validation_rows = 0;
  const auto destination = [&](bool validation) -> float* {
    if (validation) return rows->RowAt(true, validation_rows++);
    if (train_rows == plan.train_rows()) return nullptr;
    return rows->RowAt(false,
                       assignment.Permute(train_rows++, plan.train_rows()));
  };
  const auto report = [&] {
    options.progress(static_cast<double>(train_rows + validation_rows) /
                     (plan.train_rows() + plan.validation_rows()));
    return absl::OkStatus();
  };
  for (const DataSet set : {kTrainSet, kValidationSet}) {
    PackedReader reader(storage, config, plan, set, options.vectors.get());
    reader.PackForTraining(options.threads);
    for (int piece = 0; piece < reader.pieces(); ++piece) {
      ABSL_RETURN_IF_ERROR(
          reader.Read(piece, options.interrupted, destination, report));
    }
  }
  return rows;
}

float* MemoryRows::RowAt(bool validation, int64_t position) {
  const int lane = position % all_lanes_ - held_.first;
  if (lane < 0 || lane >= held_.count) return nullptr;
  std::vector<float>& rows =
      validation ? lanes_[lane].validation : lanes_[lane].train;
  const int64_t offset = position / all_lanes_ * width_;
  return offset < std::ssize(rows) ? &rows[offset] : nullptr;
}

bool MemoryRows::Hold(LaneRange held, PassCounts /*passes*/) {
  if (held.first < held_.first || held.end() > held_.end()) return false;
  lanes_.erase(lanes_.begin(), lanes_.begin() + (held.first - held_.first));
  lanes_.resize(held.count);
  held_ = held;
  return true;
}

absl::StatusOr<bool> MemoryRows::Prepare(const Range& range, bool /*wait*/) {
  validating_ = range.validation;
  if (validating_ || range.pass == shuffled_pass_) return true;
  for (int i = 0; i < held_.count; ++i) {
    lanes_[i].order = Shuffled(
        Random(seed_, Random::kShuffle).Fork(range.pass).Fork(held_.first + i),
        lanes_[i].train.size() / width_);
  }
  shuffled_pass_ = range.pass;
  return true;
}

void MemoryRows::Gather(int lane, int64_t begin,
                        absl::Span<const float*> rows) const {
  const Lane& own = lanes_[lane - held_.first];
  for (const float*& row : rows) {
    row = validating_ ? &own.validation[begin * width_]
                      : &own.train[own.order[begin] * width_];
    ++begin;
  }
}

}  // namespace lockstep
