#include "common/formats/whole_file.h"

#include <filesystem>
#include <utility>

#include "absl/status/status_macros.h"
#include "arrow/io/interfaces.h"
#include "arrow/result.h"
#include "common/base/messages.h"
#include "common/data/paths/locations.h"
#include "common/data/storage/any_path.h"
#include "common/files/read_file.h"
#include "common/files/spool.h"
#include "common/tensors/safetensors.h"

namespace lockstep {
namespace {

using PieceTaker = absl::FunctionRef<absl::Status(std::string_view)>;

// `read` hands over a file's pieces, and stops at the first error.
absl::StatusOr<WholeFile> Spooled(
    absl::FunctionRef<absl::Status(PieceTaker)> read) {
  Spool spool(DefaultScratchFolder(), kLargeModelBytes);
  std::string prefix;
  bool foreign = false;
  const absl::Status status = read([&](std::string_view piece) {
    constexpr size_t kPrefix = SafetensorsHeader::kPrefixBytes;
    prefix += piece.substr(0, kPrefix - prefix.size());
    foreign = prefix.size() == kPrefix &&
              !SafetensorsHeader::Length(prefix, kMaxModelBytes).ok();
    return foreign ? absl::CancelledError() : spool.Append(piece);
  });
  if (foreign) return WholeFile{SharedBytes::Own(std::move(prefix))};
  ABSL_RETURN_IF_ERROR(status);
  ABSL_ASSIGN_OR_RETURN(SharedBytes bytes, std::move(spool).Finish());
  return WholeFile{std::move(bytes)};
}

}  // namespace

absl::StatusOr<WholeFile> OpenLocalFile(const std::string& path) {
  std::error_code no_size;
  if (const auto size = std::filesystem::file_size(path, no_size);
      no_size || size < kLargeModelBytes)
    return Spooled([&](PieceTaker take) { return ReadInPieces(path, take); });
  auto file = InputFile::Open(path);
  if (!file.ok()) return BadInput("%s", file.status().message());
  ABSL_ASSIGN_OR_RETURN(SharedBytes bytes, (*file)->Map());
  return WholeFile{std::move(bytes), *std::move(file)};
}

absl::StatusOr<WholeFile> OpenWholeFile(const std::string& path) {
  if (!HasScheme(path)) return OpenLocalFile(path);
  ABSL_ASSIGN_OR_RETURN(const FileHandle file, OpenAnywhere(path));
  return Spooled([&](PieceTaker take) {
    return ReadRange(*file, path, 0, file->GetSize().ValueOr(0), take);
  });
}

}  // namespace lockstep
