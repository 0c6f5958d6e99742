#include "common/data/loader/augmented_rows.h"

#include <algorithm>
#include <chrono>
#include <future>
#include <optional>
#include <utility>
#include <vector>

#include "absl/status/status_macros.h"
#include "common/base/digest.h"
#include "common/base/random.h"
#include "common/data/features/row_layout.h"
#include "common/data/pixels/augmentation.h"

namespace lockstep {
namespace {

class AugmentedRows final : public LaneRows {
 public:
  AugmentedRows(std::unique_ptr<LaneRows> stored, const DataConfig& config,
                const v1::Plan& plan, LaneRange held, PassCounts passes,
                int threads)
      : stored_(std::move(stored)),
        random_(Random(config.seed, Random::kShuffle)
                    .Fork(KeyOfName("augmentation"))),
        lanes_(plan.lanes()),
        train_rows_(plan.train_rows()),
        threads_(threads),
        held_(held),
        passes_(passes.train) {
    const RowLayout layout(plan.encoding(), config.HasWeightColumns());
    width_ = layout.width();
    for (int i = 0; i < plan.encoding().features_size(); ++i) {
      const v1::Image& image = plan.encoding().features(i).image();
      if (!image.augment().empty())
        images_.push_back({image, layout.offset(i)});
    }
  }

  bool Hold(LaneRange held, PassCounts passes) override {
    Abandon();
    held_ = held;
    passes_ = passes.train;
    return stored_->Hold(held, passes);
  }

  absl::StatusOr<bool> Prepare(const Range& range, bool wait) override {
    validating_ = range.validation;
    if (validating_) return stored_->Prepare(range, wait);
    ABSL_ASSIGN_OR_RETURN(const bool started, Start(range, wait));
    if (!started) return false;
    if (wait) work_.wait();
    return work_.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
  }

  void Expect(const Range& range) override {
    // Any error comes again when the range is prepared.
    if (range.pass < passes_) Start(range, /*wait=*/false).IgnoreError();
  }

  void Gather(int lane, int64_t begin,
              absl::Span<const float*> rows) const override {
    if (validating_) return stored_->Gather(lane, begin, rows);
    int64_t slot = first_slots_[lane - held_.first] + begin - range_->begin;
    for (const float*& row : rows) row = &rows_[slot++ * width_];
  }

 private:
  struct PlacedImage {
    v1::Image image;
    int64_t offset = 0;  // In a packed row.
  };

  void Abandon() {
    if (work_.valid()) work_.wait();
    range_.reset();
  }

  // Sets the work on `range` going, unless it already is. Returns false if the
  // stored rows are not there yet.
  absl::StatusOr<bool> Start(const Range& range, bool wait) {
    if (range_ == range) return true;
    Abandon();
    ABSL_ASSIGN_OR_RETURN(const bool ready, stored_->Prepare(range, wait));
    if (!ready) return false;
    range_ = range;
    CopyRange();
    work_ = std::async(std::launch::async, [this] { AugmentRange(); });
    return true;
  }

  // The copies are changed in place, and the stored rows may move on meanwhile.
  void CopyRange() {
    first_slots_.clear();
    positions_.clear();
    rows_.clear();
    std::vector<const float*> own;
    for (int lane = held_.first; lane < held_.end(); ++lane) {
      first_slots_.push_back(std::ssize(positions_));
      own.resize(std::clamp(LaneShare(train_rows_, lanes_, lane), range_->begin,
                            range_->end) -
                 range_->begin);
      stored_->Gather(lane, range_->begin, absl::MakeSpan(own));
      int64_t index = range_->begin;
      for (const float* const row : own) {
        rows_.insert(rows_.end(), row, row + width_);
        positions_.push_back(index++ * lanes_ + lane);
      }
    }
  }

  void AugmentRange() {
    const Random of_pass = random_.Fork(range_->pass);
    const auto augment = [&](int64_t slot, int /*thread*/,
                             const Interrupted& /*stop*/) {
      const Random of_row = of_pass.Fork(positions_[slot]);
      for (size_t i = 0; i < images_.size(); ++i) {
        Augment(images_[i].image, of_row.Fork(i),
                &rows_[slot * width_ + images_[i].offset]);
      }
      return absl::OkStatus();
    };
    ForEachInParallel(std::ssize(positions_), threads_, NeverInterrupted,
                      augment)
        .IgnoreError();
  }

  const std::unique_ptr<LaneRows> stored_;
  const Random random_;
  const int lanes_;
  const int64_t train_rows_;
  const int threads_;
  int64_t width_ = 0;
  std::vector<PlacedImage> images_;
  LaneRange held_;
  int64_t passes_;
  bool validating_ = false;

  // The training rows that are augmented, or being so. Until `work_` is done,
  // nothing else may change these.
  std::optional<Range> range_;
  std::vector<int64_t> first_slots_;  // Of each held lane.
  std::vector<int64_t> positions_;    // Of each slot's row, in its pass.
  std::vector<float> rows_;
  // It comes last, since its destructor waits for the work.
  std::future<void> work_;
};

}  // namespace

std::unique_ptr<LaneRows> WithAugmentation(std::unique_ptr<LaneRows> stored,
                                           const DataConfig& config,
                                           const v1::Plan& plan, LaneRange held,
                                           PassCounts passes, int threads) {
  if (std::ranges::all_of(plan.encoding().features(),
                          [](const v1::Feature& feature) {
                            return feature.image().augment().empty();
                          }))
    return stored;
  return std::make_unique<AugmentedRows>(std::move(stored), config, plan, held,
                                         passes, threads);
}

}  // namespace lockstep
