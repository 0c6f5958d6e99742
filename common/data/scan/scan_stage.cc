#include "common/data/scan/scan_stage.h"

#include <algorithm>
#include <utility>

#include "common/data/spec/image_options.h"
#include "common/data/statistics/number_summary.h"

namespace lockstep {
namespace {

constexpr int64_t kTaskBytes = 16 << 20;
// Opening a file costs about as much as reading this much of one.
constexpr int64_t kOpeningBytes = 256 << 10;

// Adds the pieces' files, each with only those of its pieces.
void CopyPieces(absl::Span<const IndexedPiece> pieces, v1::DataFiles& files) {
  const v1::DataFile* last = nullptr;
  for (const IndexedPiece& piece : pieces) {
    if (std::exchange(last, piece.file) != piece.file)
      (*files.add_files() = *piece.file).clear_pieces();
    *files.mutable_files()->rbegin()->add_pieces() = *piece.piece;
  }
}

}  // namespace

ScanStage::ScanStage(const v1::DataSpec& spec, v1::Plan& plan, DataSet set,
                     v1::ScanTask common)
    : files_(MutablePlannedFiles(plan, set)), common_(std::move(common)) {
  common_.set_encoding_version(plan.encoding().version());
  *common_.mutable_header() = plan.encoding().header();
  if (common_.has_outline()) {
    CutBySize(files_.files_size(),
              [&](int i) { return kOpeningBytes + files_.files(i).bytes(); });
    return;
  }
  pieces_ = PiecesOf(files_);
  label_pieces_ = PiecesOf(PlannedFiles(plan, LabelSetOf(set)));
  for (v1::DataFile& file : *files_.mutable_files()) {
    for (v1::Piece& piece : *file.mutable_pieces())
      mutable_pieces_.push_back(&piece);
  }
  const bool has_images = HasImages(spec);
  CutBySize(pieces_.size(), [&](int i) {
    const v1::DataFile& file = *pieces_[i].file;
    // A piece that only names its images is small, and slow to read.
    return std::max((kOpeningBytes + file.bytes()) / file.pieces_size(),
                    has_images ? kTaskBytes / 4 : 0);
  });
  // A series may lie in any of the files, so one task must sort them all.
  if (spec.has_window() && !common_.has_survey() && !cuts_.empty())
    cuts_ = {{0, cuts_.back().end}};
}

void ScanStage::CutBySize(int count, absl::FunctionRef<int64_t(int)> bytes_of) {
  int64_t bytes = kTaskBytes;
  for (int i = 0; i < count; ++i) {
    if (bytes >= kTaskBytes) {
      cuts_.push_back({i, i});
      bytes = 0;
    }
    bytes += bytes_of(i);
    ++cuts_.back().end;
  }
}

v1::ScanTask ScanStage::Task(int index) const {
  const Cut cut = cuts_[index];
  v1::ScanTask task = common_;
  if (task.has_outline()) {
    const auto files = files_.files().begin();
    task.mutable_files()->mutable_files()->Add(files + cut.begin,
                                               files + cut.end);
    return task;
  }
  CopyPieces(
      absl::MakeConstSpan(pieces_).subspan(cut.begin, cut.end - cut.begin),
      *task.mutable_files());
  task.set_labelled_before(pieces_[cut.begin].labelled_before);
  if (!label_pieces_.empty()) AddLabelPieces(cut, task);
  return task;
}

void ScanStage::AddLabelPieces(Cut cut, v1::ScanTask& task) const {
  const int64_t first_row = pieces_[cut.begin].rows_before;
  const IndexedPiece& last = pieces_[cut.end - 1];
  const auto first = std::prev(std::ranges::upper_bound(
      label_pieces_, first_row, {}, &IndexedPiece::rows_before));
  const auto end = std::ranges::lower_bound(
      first, label_pieces_.end(), last.rows_before + last.piece->rows(), {},
      &IndexedPiece::rows_before);
  CopyPieces({&*first, static_cast<size_t>(end - first)},
             *task.mutable_labels());
  task.set_label_offset(first_row - first->rows_before);
}

absl::Status ScanStage::TakeFiles(int index, const v1::DataFiles& found) {
  const Cut cut = cuts_[index];
  int count = 0;
  for (const v1::DataFile& file : found.files())
    count += common_.has_outline() ? 1 : file.pieces_size();
  if (count != cut.end - cut.begin) return MismatchedResultError();

  files_.set_labelled_rows(files_.labelled_rows() + found.labelled_rows());
  files_.set_unlabelled_rows(files_.unlabelled_rows() +
                             found.unlabelled_rows());
  if (found.broken_rows() > 0)
    files_.set_broken_rows(files_.broken_rows() + found.broken_rows());
  int next = cut.begin;
  for (const v1::DataFile& file : found.files()) {
    if (common_.has_outline()) {
      *files_.mutable_files(next++) = file;
      continue;
    }
    for (const v1::Piece& piece : file.pieces())
      *mutable_pieces_[next++] = piece;
  }
  return absl::OkStatus();
}

}  // namespace lockstep
