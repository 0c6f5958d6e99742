#include "common/plan/streaming_rules.h"

#include <algorithm>

#include "common/base/messages.h"
#include "common/data/features/row_layout.h"
#include "common/data/paths/limits.h"
#include "common/data/pieces/piece_reader.h"
#include "common/job/data_needs.h"

namespace lockstep {
namespace {

// These three are sizes in floats. A worker has up to three blocks at a time.
constexpr int64_t kUsualBlock = 32 << 20;
constexpr int64_t kLargestBlock = 1 << 30;
constexpr int64_t kChunk = 16 << 10;
// The number of strands is that of the positions in the data that are being
// read at any time.
constexpr int64_t kFewestStrands = 64;
constexpr int64_t kMostStrands = 16'384;
// Each strand has a piece in the cache. There are more than the fewest strands
// only as far as those pieces fit in this many floats.
constexpr int64_t kMostCached = int64_t{2} << 30;

// For data that is sorted by class: enough strands that each class has about
// its share of every block.
int64_t StrandsForClasses(int64_t classes, int64_t block_rows, int64_t width,
                          v1::Plan& plan) {
  const int64_t values = plan.train_rows() * width;
  const int64_t piece_values =
      std::max<int64_t>(values / PiecesOf(plan.train()).size(), 1);
  const int64_t strands =
      std::max(kFewestStrands,
               std::min({16 * classes, kMostStrands, block_rows,
                         values <= kMostCached ? kMostStrands
                                               : kMostCached / piece_values}));
  if (strands < 4 * classes) {
    plan.add_notes(absl::StrFormat(
        "the rows are sorted by their %s classes, and streaming can mix them "
        "from only %s places, which costs accuracy; shuffle the rows when you "
        "write them, or %s",
        Grouped(classes), Grouped(strands),
        strands >= block_rows ? "raise data.shuffle_rows"
                              : "write smaller row groups"));
  }
  return strands;
}

}  // namespace

absl::Status ChooseStreaming(const v1::JobSpec& job,
                             absl::Span<const LabelCounts> outputs,
                             v1::Plan& plan) {
  const v1::DataSpec& spec = job.data();
  const int64_t width =
      RowLayout(plan.encoding(), !WeightColumns(job).empty()).width();
  const int64_t rows = plan.train_rows() + plan.validation_rows();
  if (spec.has_window() || (rows <= kMaxHeldValues / width && !spec.stream()))
    return absl::OkStatus();
  if (spec.has_stream() && !spec.stream()) {
    return BadInput(
        "data.stream: %s rows of %s values each pass the limit of %s values "
        "(1 GiB) in memory; remove this key",
        Grouped(rows), Grouped(width), Grouped(kMaxHeldValues));
  }
  if (spec.shuffle_rows() > kLargestBlock / width) {
    return BadInput("data.shuffle_rows: must be at most %s, which take 4 GiB",
                    Grouped(kLargestBlock / width));
  }
  const int64_t block = std::max(
      spec.has_shuffle_rows() ? spec.shuffle_rows() : kUsualBlock / width,
      std::min(job.batch_size(), plan.train_rows()));
  v1::Streaming& sizes = *plan.mutable_streaming();
  int64_t classes = 0;
  for (const LabelCounts& output : outputs) {
    if (output.AreSorted()) classes = std::max(classes, output.rows().size());
  }
  const int64_t wanted = classes > 0
                             ? StrandsForClasses(classes, block, width, plan)
                             : kFewestStrands;
  sizes.set_strands_per_lane(std::max<int64_t>(wanted / plan.lanes(), 4));
  const int64_t strands = sizes.strands_per_lane() * plan.lanes();
  sizes.set_slice_rows((block + strands - 1) / strands);
  sizes.set_chunk_rows(
      std::max<int64_t>(std::min(kChunk / width, sizes.slice_rows() / 8), 1));
  return absl::OkStatus();
}

}  // namespace lockstep
