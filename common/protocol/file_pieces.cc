#include "common/protocol/file_pieces.h"

#include "common/base/digest.h"

namespace lockstep {

std::vector<v1::FilePiece> CutIntoPieces(std::string_view file,
                                         int64_t piece_bytes) {
  const std::string checksum = Digest(file);
  std::vector<v1::FilePiece> pieces;
  for (int64_t offset = 0; offset < std::ssize(file); offset += piece_bytes) {
    v1::FilePiece& piece = pieces.emplace_back();
    piece.set_size(std::ssize(file));
    piece.set_checksum(checksum);
    piece.set_offset(offset);
    piece.set_data(file.substr(offset, piece_bytes));
  }
  return pieces;
}

absl::StatusOr<bool> FileAssembler::Add(const v1::FilePiece& piece) {
  if (piece.offset() != received_) return false;
  bytes_ += piece.data();
  received_ += std::ssize(piece.data());
  if (received_ < piece.size()) return false;
  if (Digest(bytes_) != piece.checksum())
    return absl::DataLossError("a checkpoint was damaged on its way");
  return true;
}

}  // namespace lockstep
