// Sends a checkpoint or a model over a stream in checksummed pieces. A sender
// stays at most a *window* ahead of what its receivers have taken, so no queue
// ever holds much of a large file. Workers and the coordinator both send and
// receive files.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/cord.h"
#include "absl/types/span.h"
#include "common/protocol/protocol.h"
#include "proto/worker.pb.h"

namespace lockstep {

// Both ends must have the same.
struct FilePacing {
  int64_t piece_bytes = kChunkBytes;
  // A file of up to this size is sent at once, and needs no answer.
  int64_t window_bytes = 32 * kChunkBytes;
};

// Cuts `part`, which lies at `offset` in a file of `file_size` bytes. The
// pieces have copies of its bytes.
std::vector<v1::FilePiece> CutIntoPieces(const absl::Cord& part, int64_t offset,
                                         int64_t file_size,
                                         int64_t piece_bytes);

// Says how much more of a file may be sent. All receivers get the same pieces,
// so the slowest sets the pace.
class SendWindow {
 public:
  struct Range {
    int64_t offset = 0;
    int64_t size = 0;
  };

  // The caller chooses a number for each receiver.
  SendWindow(int64_t file_size, absl::Span<const int64_t> receivers,
             int64_t window_bytes);

  // An answer that is late or from a stranger does no harm.
  void OnTaken(int64_t receiver, int64_t offset);
  // What may be sent now, which then counts as sent. It may be empty.
  Range Next();

  int64_t file_size() const { return file_size_; }
  bool all_sent() const { return sent_ == file_size_; }

 private:
  int64_t file_size_;
  int64_t window_bytes_;
  std::map<int64_t, int64_t> taken_;  // By receiver.
  int64_t sent_ = 0;
};

// Sends a file whose bytes are in memory. They must stay as they are until
// all_sent().
class FileSender {
 public:
  FileSender(absl::Cord file, absl::Span<const int64_t> receivers,
             FilePacing pacing);

  void OnTaken(int64_t receiver, int64_t offset) {
    window_.OnTaken(receiver, offset);
  }
  // Those that may be sent now, each to all receivers.
  std::vector<v1::FilePiece> NextPieces();
  bool all_sent() const { return window_.all_sent(); }

 private:
  absl::Cord file_;
  int64_t piece_bytes_;
  SendWindow window_;
};

// Follows the pieces of one file as they arrive.
class PieceSequence {
 public:
  // Returns whether `piece` is the next one. Any other is to be dropped. It is
  // DataLoss if the next one is damaged.
  absl::StatusOr<bool> Accept(const v1::FilePiece& piece);

  // Both are 0 before the first piece.
  int64_t file_size() const { return file_size_; }
  int64_t received() const { return received_; }
  bool complete() const { return received_ > 0 && received_ == file_size_; }

 private:
  int64_t file_size_ = 0;
  int64_t received_ = 0;
};

}  // namespace lockstep
