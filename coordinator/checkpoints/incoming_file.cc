#include "coordinator/checkpoints/incoming_file.h"

#include <utility>

#include "absl/status/status_macros.h"

namespace lockstep::coordinator {

absl::Status IncomingFile::Add(const v1::FilePiece& piece) {
  ABSL_ASSIGN_OR_RETURN(const bool is_next, pieces_.Accept(piece));
  if (!is_next) return absl::OkStatus();
  digester_.Add(piece.data());
  held_.Append(std::string(piece.data()));
  return absl::OkStatus();
}

bool IncomingFile::HasBytes(bool with_last) const {
  return !held_.empty() && (complete() ? with_last : is_large());
}

absl::Cord IncomingFile::TakeBytes() { return std::exchange(held_, {}); }

}  // namespace lockstep::coordinator
