#include "coordinator/store/uploads.h"

#include <algorithm>
#include <array>
#include <fstream>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "common/base/digest.h"
#include "common/data/spec/texts.h"
#include "common/job/job_rules.h"

namespace lockstep::coordinator {
namespace {

constexpr int64_t kBlockBytes = 256 << 10;

bool HasDigest(const std::string& path, int64_t offset, int64_t size,
               std::string_view digest) {
  std::ifstream file(path, std::ios::binary);
  file.seekg(offset);
  Digester digester;
  for (std::string block; size > 0; size -= std::ssize(block)) {
    block.resize(std::min(size, kBlockBytes));
    if (!file.read(block.data(), std::ssize(block))) return false;
    digester.Add(block);
  }
  return digester.Finish() == digest;
}

}  // namespace

void UploadChecksums::Add(std::string_view bytes) {
  while (!bytes.empty()) {
    const std::string_view part = bytes.substr(0, kBlockBytes - block_.size());
    block_ += part;
    bytes.remove_prefix(part.size());
    if (block_.size() < kBlockBytes) return;
    checksums_.push_back(Digest(block_));
    block_.clear();
  }
}

std::vector<std::string> UploadChecksums::Finish() && {
  if (!block_.empty()) checksums_.push_back(Digest(block_));
  return std::move(checksums_);
}

absl::StatusOr<UploadPart> UploadPart::Of(const v1::Submitted& submitted,
                                          int64_t offset, int64_t size) {
  const int64_t bytes = submitted.request().upload().bytes();
  if (offset < 0 || size < 0 || offset > bytes - size)
    return absl::OutOfRangeError("that is beyond the upload's end");
  UploadPart part;
  part.offset_ = offset;
  part.size_ = size;
  const int64_t first = offset / kBlockBytes;
  const int64_t end = (offset + size + kBlockBytes - 1) / kBlockBytes;
  part.blocks_begin_ = first * kBlockBytes;
  part.blocks_end_ = std::min(end * kBlockBytes, bytes);
  if (const auto& all = submitted.upload_checksums(); end <= all.size())
    part.checksums_.assign(all.begin() + first, all.begin() + end);
  return part;
}

absl::StatusOr<std::string> UploadPart::Read(const std::string& path) const {
  const auto lost = [&](std::string_view how) {
    return absl::DataLossError(absl::StrFormat(
        "the coordinator's copy of the upload, %s, is %s; submit the job again",
        path, how));
  };
  std::string blocks(blocks_end_ - blocks_begin_, '\0');
  std::ifstream file(path, std::ios::binary);
  if (!file.seekg(blocks_begin_).read(blocks.data(), std::ssize(blocks)))
    return lost("missing or cut short");
  for (size_t i = 0; i < checksums_.size(); ++i) {
    if (Digest(std::string_view(blocks).substr(i * kBlockBytes, kBlockBytes)) !=
        checksums_[i])
      return lost("damaged");
  }
  return blocks.substr(offset_ - blocks_begin_, size_);
}

std::optional<v1::Upload> RecognizeUpload(const std::filesystem::path& path,
                                          const v1::JobSpec& job,
                                          const v1::Plan& plan) {
  v1::Upload upload;
  upload.set_file(path.filename().string());
  if (const v1::Encoder* const encoder = EncoderOf(plan.encoding())) {
    *upload.mutable_encoder() = *encoder;
    upload.set_bytes(encoder->bytes());
    if (!HasDigest(path, 0, upload.bytes(), encoder->digest()))
      return std::nullopt;
  }
  const std::array sets = {&plan.train(), &plan.validation(),
                           &plan.train_labels(), &plan.validation_labels()};
  const bool has_data = !plan.train().files().empty() &&
                        plan.train().files(0).has_upload_offset();
  for (size_t i = 0; has_data && i < sets.size(); ++i) {
    // The plan does not say which path led to which file, so one gets them all.
    v1::Upload::Path* holder = nullptr;
    for (const std::string& name : AllDataPaths(job.data())[i].paths) {
      holder = upload.add_paths();
      holder->set_path(name);
    }
    for (const v1::DataFile& file : sets[i]->files()) {
      // A fingerprint with a '-' covers only some of the bytes, and is not
      // checked.
      if (!holder || (!absl::StrContains(file.fingerprint(), '-') &&
                      !HasDigest(path, file.upload_offset(), file.bytes(),
                                 file.fingerprint())))
        return std::nullopt;
      (*holder->add_files() = file).clear_pieces();
      upload.set_bytes(
          std::max(upload.bytes(), file.upload_offset() + file.bytes()));
    }
  }
  std::error_code error;
  if (!upload.has_bytes() ||
      std::filesystem::file_size(path, error) != upload.bytes())
    return std::nullopt;
  return upload;
}

}  // namespace lockstep::coordinator
