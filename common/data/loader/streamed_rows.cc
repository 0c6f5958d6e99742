#include "common/data/loader/streamed_rows.h"

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "absl/status/status_macros.h"
#include "common/data/loader/block_stream.h"
#include "common/data/loader/memory_rows.h"
#include "common/data/loader/window_rows.h"
#include "common/job/job_rules.h"

namespace lockstep::worker {
namespace {

PackedReader::Files FilesOf(const v1::Plan& plan, bool validation) {
  return validation && !plan.validation().files().empty()
             ? PackedReader::kValidation
             : PackedReader::kTrain;
}

LaneOrder OrderOf(const v1::JobSpec& job, const v1::Plan& plan,
                  bool validation) {
  const bool apart = FilesOf(plan, validation) == PackedReader::kValidation;
  std::vector<int64_t> rows;
  for (const PlacedPiece& each :
       PiecesOf(apart ? plan.validation() : plan.train())) {
    rows.push_back(validation && !apart ? each.piece->split_rows()
                                        : each.piece->labelled_rows() -
                                              each.piece->split_rows());
  }
  v1::Streaming sizes = plan.streaming();
  if (!validation)
    return {rows, plan.lanes(), sizes, Random(job.seed(), Random::kStream)};
  // Validation needs no mixing, so its blocks are one slice.
  sizes.set_strands_per_lane(1);
  return {rows, plan.lanes(), sizes, std::nullopt};
}

class StreamedRows final : public LaneRows {
 public:
  StreamedRows(v1::JobSpec job, v1::Plan plan, const ReadOptions& options)
      : job_(std::move(job)),
        plan_(std::move(plan)),
        options_(options),
        storage_(options.storage),
        width_(RowLayout(plan_.encoding(), job_.data().has_weight()).width()),
        train_(*this, /*validation=*/false),
        validation_(*this, /*validation=*/true) {}

  bool Hold(const v1::JobSpec& job, LaneRange held) override {
    held_ = held;
    // With a split, a validation row costs the most to decode again.
    const int64_t for_validation =
        std::min<int64_t>(options_.cache_bytes / 2,
                          LaneShare(plan_.validation_rows(), plan_.lanes(), 0) *
                              held.count * width_ * sizeof(float));
    const int64_t steps = job.epochs() * StepsPerEpoch(job, plan_.train_rows());
    Start(train_, (steps - 1) / StepsPerPass(job, plan_.train_rows()) + 1,
          options_.cache_bytes - for_validation);
    Start(validation_, job.epochs(), for_validation);
    return true;
  }

  absl::StatusOr<bool> Prepare(const Stretch& stretch, bool wait) override {
    part_ = stretch.validation ? &validation_ : &train_;
    const LaneOrder& order = part_->order;
    first_block_ = stretch.pass * order.blocks_per_pass();
    return part_->stream->Prepare(
        first_block_ + stretch.begin / order.block_rows(),
        first_block_ + (stretch.end - 1) / order.block_rows(), wait,
        options_.interrupted);
  }

  void Gather(int lane, int64_t begin,
              absl::Span<const float*> rows) const override {
    const int64_t block_rows = part_->order.block_rows();
    while (!rows.empty()) {
      const Block& block =
          part_->stream->block(first_block_ + begin / block_rows);
      const float* const first =
          &block[lane - held_.first][begin % block_rows * width_];
      const int64_t count =
          std::min<int64_t>(rows.size(), block_rows - begin % block_rows);
      for (int64_t i = 0; i < count; ++i) rows[i] = first + i * width_;
      rows.remove_prefix(count);
      begin += count;
    }
  }

 private:
  // The training rows, or those for validation.
  struct Part {
    Part(const StreamedRows& rows, bool validation)
        : files(FilesOf(rows.plan_, validation)),
          order(OrderOf(rows.job_, rows.plan_, validation)),
          cache(order, validation, rows.width_,
                rows.options_.storage.cache_folder) {}

    const PackedReader::Files files;
    const LaneOrder order;
    ShardCache cache;
    std::optional<BlockStream> stream;
  };

  void Start(Part& part, int64_t passes, int64_t cache_bytes) {
    part.stream.reset();
    part.stream.emplace(BlockMaker(
        part.order, part.cache,
        {held_, passes, cache_bytes, options_.threads, [this, &part] {
           return std::make_unique<PackedReader>(
               storage_, job_, plan_, part.files, options_.vectors.get());
         }}));
  }

  const v1::JobSpec job_;
  const v1::Plan plan_;
  const ReadOptions options_;
  const Storage storage_;
  const int64_t width_;
  LaneRange held_;
  Part train_;
  Part validation_;

  // Of the stretch that was prepared.
  Part* part_ = nullptr;
  int64_t first_block_ = 0;
};

}  // namespace

absl::StatusOr<std::unique_ptr<LaneRows>> OpenLaneRows(
    const v1::JobSpec& job, const v1::Plan& plan, LaneRange held,
    const ReadOptions& options) {
  const Storage storage(options.storage);
  ABSL_ASSIGN_OR_RETURN(v1::Plan located,
                        LocatePlan(storage, job, plan, options.interrupted));
  if (plan.encoding().has_window())
    return WindowRows::Load(storage, job, located, held, options.interrupted);
  if (!plan.has_streaming())
    return MemoryRows::Load(storage, job, located, held, options);
  auto rows = std::make_unique<StreamedRows>(job, std::move(located), options);
  rows->Hold(job, held);
  return rows;
}

}  // namespace lockstep::worker
