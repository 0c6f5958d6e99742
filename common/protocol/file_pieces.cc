#include "common/protocol/file_pieces.h"

#include <algorithm>
#include <utility>

#include "common/base/digest.h"

namespace lockstep {

std::vector<v1::FilePiece> CutIntoPieces(const absl::Cord& part, int64_t offset,
                                         int64_t file_size,
                                         int64_t piece_bytes) {
  std::vector<v1::FilePiece> pieces;
  for (size_t at = 0; at < part.size(); at += piece_bytes) {
    v1::FilePiece& piece = pieces.emplace_back();
    piece.set_size(file_size);
    piece.set_offset(offset + at);
    absl::CopyCordToString(part.Subcord(at, piece_bytes), piece.mutable_data());
    piece.set_checksum(Checksum(piece.data()));
  }
  return pieces;
}

SendWindow::SendWindow(int64_t file_size, absl::Span<const int64_t> receivers,
                       int64_t window_bytes)
    : file_size_(file_size), window_bytes_(window_bytes) {
  for (const int64_t receiver : receivers) taken_[receiver] = 0;
}

void SendWindow::OnTaken(int64_t receiver, int64_t offset) {
  if (const auto found = taken_.find(receiver); found != taken_.end())
    found->second = std::clamp(offset, found->second, sent_);
}

SendWindow::Range SendWindow::Next() {
  int64_t end = file_size_;
  for (const auto& [receiver, taken] : taken_)
    end = std::min(end, taken + window_bytes_);
  const int64_t offset = std::exchange(sent_, end);
  return {offset, end - offset};
}

FileSender::FileSender(absl::Cord file, absl::Span<const int64_t> receivers,
                       FilePacing pacing)
    : file_(std::move(file)),
      piece_bytes_(pacing.piece_bytes),
      window_(file_.size(), receivers, pacing.window_bytes) {}

std::vector<v1::FilePiece> FileSender::NextPieces() {
  const auto [offset, size] = window_.Next();
  return CutIntoPieces(file_.Subcord(offset, size), offset, file_.size(),
                       piece_bytes_);
}

absl::StatusOr<bool> PieceSequence::Accept(const v1::FilePiece& piece) {
  if (piece.offset() != received_ || complete()) return false;
  if (received_ == 0) file_size_ = piece.size();
  if (piece.size() != file_size_ || piece.data().empty() ||
      std::ssize(piece.data()) > file_size_ - received_ ||
      Checksum(piece.data()) != piece.checksum())
    return absl::DataLossError("a file was damaged on its way");
  received_ += std::ssize(piece.data());
  return true;
}

}  // namespace lockstep
