#include "common/data/storage/file_formats.h"

#include <algorithm>
#include <filesystem>

#include "absl/strings/ascii.h"

namespace lockstep {
namespace {

bool HasExtension(const std::filesystem::path& path,
                  std::initializer_list<std::string_view> known) {
  return std::ranges::count(
             known, absl::AsciiStrToLower(path.extension().string())) > 0;
}

}  // namespace

NamedFormat FormatOfName(const std::string& path) {
  std::filesystem::path name = path;
  const bool is_packed_text =
      HasExtension(name, {".gz", ".bz2", ".zst", ".lz4"});
  if (is_packed_text ||
      (HasExtension(name, {".gzip", ".snappy", ".zstd", ".brotli", ".deflate",
                           ".xz", ".zip"}) &&
       name.stem().has_extension()))
    name = name.stem();
  if (HasExtension(name, {".jsonl", ".ndjson"})) return NamedFormat::kJsonLines;
  if (HasExtension(name, {".json"})) return NamedFormat::kJson;
  if (is_packed_text) return NamedFormat::kCsv;
  if (HasExtension(name, {".parquet", ".parq", ".pq", ".pqt"}))
    return NamedFormat::kParquet;
  if (HasExtension(name, {".arrow", ".arrows", ".feather", ".ipc"}))
    return NamedFormat::kArrow;
  // Spark's Hive tables have parts that end in .c000.
  return HasExtension(name, {"", ".csv", ".tsv", ".gz", ".bz2", ".zst", ".lz4",
                             ".snappy", ".deflate"}) ||
                 name.extension().string().starts_with(".c00")
             ? NamedFormat::kCsv
             : NamedFormat::kNone;
}

bool IsImageName(const std::string& path) {
  return HasExtension(path, {".jpg", ".jpeg", ".jpe", ".jfif", ".png"});
}

}  // namespace lockstep
