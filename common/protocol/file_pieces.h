#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "proto/worker.pb.h"

namespace lockstep {

std::vector<v1::FilePiece> CutIntoPieces(std::string_view file,
                                         int64_t piece_bytes);

// Puts one file together again.
class FileAssembler {
 public:
  // Returns whether `piece` completes the file, and DataLoss if the file then
  // fails its checksum. A piece that is not the next one is dropped.
  absl::StatusOr<bool> Add(const v1::FilePiece& piece);

  std::string& bytes() { return bytes_; }

 private:
  std::string bytes_;
  int64_t received_ = 0;
};

}  // namespace lockstep
