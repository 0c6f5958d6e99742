#include "common/data/scan/task_cuts.h"

#include <algorithm>

namespace lockstep {
namespace {

constexpr int64_t kTaskBytes = 16 << 20;
// Opening a file costs about as much as reading this much of one.
constexpr int64_t kFileBytes = 256 << 10;

std::vector<TaskCut> Cut(int count, absl::FunctionRef<int64_t(int)> bytes_of) {
  std::vector<TaskCut> cuts;
  int64_t bytes = kTaskBytes;
  for (int i = 0; i < count; ++i) {
    if (bytes >= kTaskBytes) {
      cuts.push_back({i, i});
      bytes = 0;
    }
    bytes += bytes_of(i);
    ++cuts.back().end;
  }
  return cuts;
}

void CopyPieces(absl::Span<const PlacedPiece> pieces, v1::DataFiles& files) {
  const v1::DataFile* last = nullptr;
  for (const PlacedPiece& piece : pieces) {
    if (std::exchange(last, piece.file) != piece.file)
      (*files.add_files() = *piece.file).clear_pieces();
    *files.mutable_files()->rbegin()->add_pieces() = *piece.piece;
  }
}

}  // namespace

std::vector<TaskCut> CutFiles(const v1::DataFiles& files) {
  return Cut(files.files_size(),
             [&](int i) { return kFileBytes + files.files(i).bytes(); });
}

std::vector<TaskCut> CutPieces(const std::vector<PlacedPiece>& pieces) {
  return Cut(pieces.size(), [&](int i) {
    return (kFileBytes + pieces[i].file->bytes()) /
           pieces[i].file->pieces_size();
  });
}

void AssignPieces(const std::vector<PlacedPiece>& pieces,
                  const std::vector<PlacedPiece>& labels, TaskCut cut,
                  v1::ScanTask& task) {
  CopyPieces({&pieces[cut.begin], static_cast<size_t>(cut.end - cut.begin)},
             *task.mutable_files());
  task.set_labelled_before(pieces[cut.begin].labelled_before);
  if (labels.empty()) return;
  const int64_t first_row = pieces[cut.begin].rows_before;
  const int64_t end_row =
      pieces[cut.end - 1].rows_before + pieces[cut.end - 1].piece->rows();
  const auto first = std::prev(std::ranges::upper_bound(
      labels, first_row, {}, &PlacedPiece::rows_before));
  const auto end = std::ranges::lower_bound(first, labels.end(), end_row, {},
                                            &PlacedPiece::rows_before);
  CopyPieces({&*first, static_cast<size_t>(end - first)},
             *task.mutable_labels());
  task.set_label_offset(first_row - first->rows_before);
}

}  // namespace lockstep
