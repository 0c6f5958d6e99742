// The upload: one file that holds a run's encoder and the data that came with
// `submit --upload`. It has a checksum for each block, so that workers can read
// any range and have it checked.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "proto/journal.pb.h"

namespace lockstep::coordinator {

// Computes Submitted.upload_checksums from bytes that come in any pieces.
class UploadChecksums {
 public:
  void Add(std::string_view bytes);
  std::vector<std::string> Finish() &&;

 private:
  std::string block_;
  std::vector<std::string> checksums_;
};

// Some bytes of an upload, and the whole blocks that hold them. It keeps no
// reference, so the file can be read without a lock on the run.
class UploadPart {
 public:
  // Returns OutOfRange unless the bytes lie within the upload.
  static absl::StatusOr<UploadPart> Of(const v1::Submitted& submitted,
                                       int64_t offset, int64_t size);

  // Returns DataLoss if the blocks are not as they were sent.
  absl::StatusOr<std::string> Read(const std::string& path) const;

 private:
  UploadPart() = default;

  int64_t offset_ = 0;
  int64_t size_ = 0;
  int64_t blocks_begin_ = 0;
  int64_t blocks_end_ = 0;
  std::vector<std::string> checksums_;
};

// For a rebuild. Describes the file as the upload of a run with this job and
// plan, if it has the encoder and the data that the plan was made from.
std::optional<v1::Upload> RecognizeUpload(const std::filesystem::path& path,
                                          const v1::JobSpec& job,
                                          const v1::Plan& plan);

}  // namespace lockstep::coordinator
