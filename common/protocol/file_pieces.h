// Sends a checkpoint or a model over a stream in pieces, since gRPC limits the
// size of a message. Workers and the coordinator both send and receive files.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "proto/worker.pb.h"

namespace lockstep {

// Each piece carries the size and the checksum of the whole file.
std::vector<v1::FilePiece> CutIntoPieces(std::string_view file,
                                         int64_t piece_bytes);

// Puts one file together again from its pieces. Not thread-safe.
class FileAssembler {
 public:
  // Returns whether `piece` completes the file, and DataLoss if the file then
  // fails its checksum. A piece that is not the next one is dropped.
  absl::StatusOr<bool> Add(const v1::FilePiece& piece);

  // What has arrived so far. The caller may move from it once it is complete.
  std::string& bytes() { return bytes_; }

 private:
  std::string bytes_;
  int64_t received_ = 0;
};

}  // namespace lockstep
