// A file on its way from a worker to the disk. A small one is held until it is
// whole. A large one is written as it comes, and its sender waits for the disk,
// so the coordinator never holds more than a window of it.
#pragma once

#include <cstdint>
#include <string>

#include "absl/status/status.h"
#include "absl/strings/cord.h"
#include "common/base/digest.h"
#include "common/protocol/file_pieces.h"
#include "coordinator/state/effects.h"

namespace lockstep::coordinator {

class IncomingFile {
 public:
  IncomingFile(WorkerId sender, FilePacing pacing)
      : sender_(sender), window_bytes_(pacing.window_bytes) {}

  WorkerId sender() const { return sender_; }
  // Returns DataLoss if the piece was damaged on its way.
  absl::Status Add(const v1::FilePiece& piece);

  bool is_large() const { return pieces_.file_size() > window_bytes_; }
  bool complete() const { return pieces_.complete(); }
  // These two need a complete file.
  int64_t size() const { return pieces_.file_size(); }
  std::string checksum() const { return digester_.Finish(); }

  // Whether there are bytes to write, with or without the last ones.
  bool HasBytes(bool with_last) const;
  // Hands over all that has come since the last call.
  absl::Cord TakeBytes();
  // How many that makes in all.
  int64_t taken() const { return pieces_.received() - std::ssize(held_); }

 private:
  WorkerId sender_;
  int64_t window_bytes_;
  PieceSequence pieces_;
  Digester digester_;
  absl::Cord held_;  // A string would grow by doubling, and be copied.
};

}  // namespace lockstep::coordinator
