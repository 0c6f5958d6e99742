#include "common/tensors/file_source.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "absl/status/status_macros.h"

namespace lockstep {

absl::Status FileSource::ReadAll(
    absl::FunctionRef<absl::Status(std::string_view)> take) const {
  constexpr int64_t kPieceBytes = 512 << 10;
  for (int64_t at = 0; at < size; at += kPieceBytes) {
    ABSL_ASSIGN_OR_RETURN(const std::string piece,
                          read(at, std::min(kPieceBytes, size - at)));
    ABSL_RETURN_IF_ERROR(take(piece));
  }
  return absl::OkStatus();
}

FileSource FileSource::Part(int64_t offset, int64_t count) const {
  return {count, [whole = read, offset](int64_t at, int64_t some) {
            return whole(offset + at, some);
          }};
}

FileSource FileInMemory(std::string bytes) {
  auto shared = std::make_shared<const std::string>(std::move(bytes));
  return {std::ssize(*shared), [shared](int64_t offset, int64_t count) {
            return shared->substr(offset, count);
          }};
}

FileSource JoinedFile(std::vector<FileSource> parts) {
  int64_t size = 0;
  for (const FileSource& part : parts) size += part.size;
  auto shared =
      std::make_shared<const std::vector<FileSource>>(std::move(parts));
  return {
      size,
      [shared](int64_t offset, int64_t count) -> absl::StatusOr<std::string> {
        std::string bytes;
        for (const FileSource& part : *shared) {
          const int64_t some =
              std::min(count - std::ssize(bytes), part.size - offset);
          if (some > 0) {
            ABSL_ASSIGN_OR_RETURN(const std::string piece,
                                  part.read(offset, some));
            bytes += piece;
          }
          offset = std::max<int64_t>(offset - part.size, 0);
        }
        return bytes;
      }};
}

absl::StatusOr<std::string> ReadHeaderBytes(const FileSource& file) {
  if (file.size < SafetensorsHeader::kPrefixBytes) return "";
  ABSL_ASSIGN_OR_RETURN(const std::string prefix,
                        file.read(0, SafetensorsHeader::kPrefixBytes));
  const absl::StatusOr<int64_t> length =
      SafetensorsHeader::Length(prefix, file.size);
  if (!length.ok()) return "";
  return file.read(0, *length);
}

absl::StatusOr<SafetensorsHeader> ReadHeader(const FileSource& file) {
  ABSL_ASSIGN_OR_RETURN(const std::string bytes, ReadHeaderBytes(file));
  auto header = SafetensorsHeader::Parse(bytes, file.size);
  if (!header.ok()) return absl::DataLossError("it is damaged");
  return header;
}

}  // namespace lockstep
