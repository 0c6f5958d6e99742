#include "common/data/loader/streamed_rows.h"

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "common/data/loader/block_stream.h"

namespace lockstep {
namespace {

// The files that have the training rows, or the validation rows. The latter are
// among the training files unless the job has data.validation.
DataSet SetWithRows(const v1::Plan& plan, bool validation) {
  return validation && !plan.validation().files().empty() ? kValidationSet
                                                          : kTrainSet;
}

LaneOrder OrderOf(uint64_t seed, const v1::Plan& plan, bool validation) {
  const DataSet set = SetWithRows(plan, validation);
  std::vector<int64_t> rows;
  for (const IndexedPiece& each : PiecesOf(PlannedFiles(plan, set))) {
    rows.push_back(validation && set == kTrainSet
                       ? each.piece->split_rows()
                       : each.piece->labelled_rows() -
                             each.piece->split_rows());
  }
  v1::Streaming sizes = plan.streaming();
  if (!validation)
    return {rows, plan.lanes(), sizes, Random(seed, Random::kStream)};
  // Validation needs no mixing, so its blocks are one slice.
  sizes.set_strands_per_lane(1);
  return {rows, plan.lanes(), sizes, std::nullopt};
}

class StreamedRows final : public LaneRows {
 public:
  StreamedRows(const DataConfig& config, v1::Plan plan,
               const ReadOptions& options)
      : spec_(config.spec),
        config_(config.With(spec_)),
        plan_(std::move(plan)),
        options_(options),
        storage_(options.storage),
        width_(RowLayout(plan_.encoding(), config.HasWeightColumns()).width()),
        train_(*this, /*validation=*/false),
        validation_(*this, /*validation=*/true) {}

  bool Hold(LaneRange held, PassCounts passes) override {
    held_ = held;
    // Validation rows get their share of the cache first. Under a split they
    // are a small part of each piece, so they cost the most to decode again.
    const int64_t for_validation =
        std::min<int64_t>(options_.cache_bytes / 2,
                          LaneShare(plan_.validation_rows(), plan_.lanes(), 0) *
                              held.count * width_ * sizeof(float));
    Start(train_, passes.train, options_.cache_bytes - for_validation);
    Start(validation_, passes.validation, for_validation);
    return true;
  }

  absl::StatusOr<bool> Prepare(const Range& range, bool wait) override {
    part_ = range.validation ? &validation_ : &train_;
    const LaneOrder& order = part_->order;
    first_block_ = range.pass * order.blocks_per_pass();
    return part_->stream->Prepare(
        first_block_ + range.begin / order.block_rows(),
        first_block_ + (range.end - 1) / order.block_rows(), wait,
        options_.interrupted);
  }

  void Gather(int lane, int64_t begin,
              absl::Span<const float*> rows) const override {
    const int64_t block_rows = part_->order.block_rows();
    while (!rows.empty()) {
      const RowBlock& block =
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
        : set(SetWithRows(rows.plan_, validation)),
          order(OrderOf(rows.config_.seed, rows.plan_, validation)),
          cache(order, validation, rows.width_,
                rows.options_.storage.cache_folder) {}

    const DataSet set;
    const LaneOrder order;
    ShardCache cache;
    std::optional<BlockStream> stream;
  };

  void Start(Part& part, int64_t passes, int64_t cache_bytes) {
    part.stream.reset();
    part.stream.emplace(BlockMaker(
        part.order, part.cache,
        {held_, passes, cache_bytes, options_.threads,
         options_.background_threads, [this, &part] {
           auto reader = std::make_unique<PackedReader>(
               storage_, config_, plan_, part.set, options_.vectors.get());
           // Each thread already has a reader of its own.
           reader->PackForTraining(/*threads=*/1);
           return reader;
         }}));
  }

  // Copies, since the rows outlive the order that they were opened for.
  const v1::DataSpec spec_;
  const DataConfig config_;
  const v1::Plan plan_;
  const ReadOptions options_;
  const Storage storage_;
  const int64_t width_;
  LaneRange held_;
  Part train_;
  Part validation_;

  // These two are about the range that was last prepared.
  Part* part_ = nullptr;
  int64_t first_block_ = 0;
};

}  // namespace

std::unique_ptr<LaneRows> NewStreamedRows(const DataConfig& config,
                                          v1::Plan plan, LaneRange held,
                                          PassCounts passes,
                                          const ReadOptions& options) {
  auto rows = std::make_unique<StreamedRows>(config, std::move(plan), options);
  rows->Hold(held, passes);
  return rows;
}

}  // namespace lockstep
