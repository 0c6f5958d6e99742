#include "coordinator/mirror/mirror_folder.h"

#include <algorithm>
#include <regex>

#include "absl/status/status_macros.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "common/base/digest.h"
#include "common/base/messages.h"
#include "common/base/random_id.h"
#include "common/data/paths/locations.h"
#include "common/data/storage/any_path.h"
#include "common/data/storage/file_tree.h"
#include "common/files/private_folder.h"
#include "common/rpc/state_folder.h"

namespace lockstep::coordinator {
namespace {

constexpr int kDigits = 12;
// Protobuf parses no more.
constexpr int64_t kMaxMessageBytes = INT32_MAX;

int64_t NumberIn(std::string_view digits) {
  int64_t number = 0;
  return absl::SimpleAtoi(digits, &number) ? number : 0;
}

bool IsOurs(MirrorFolder::Part part, const std::string& name) {
  static const auto& claim = *new std::regex(R"(\d{12}-[0-9a-f]+)");
  static const auto& index = *new std::regex(R"(\d{12}-[0-9a-f]+-\d{12})");
  static const auto& records = *new std::regex(R"(run-\d+-[0-9a-f]+\.records)");
  switch (part) {
    case MirrorFolder::kClaims:
      return std::regex_match(name, claim);
    case MirrorFolder::kIndexes:
      return std::regex_match(name, index);
    case MirrorFolder::kFiles:
      return IsStoredName(name) || std::regex_match(name, records);
  }
  return false;
}

absl::Status DamageError(const std::string& path) {
  return absl::DataLossError(
      absl::StrFormat("%s is damaged; each checkpoint beside it is still a "
                      "model, and `lockstep "
                      "train --resume-from` goes on from one",
                      path));
}

}  // namespace

std::string NewClaimName(std::string_view newest) {
  return absl::StrFormat("%0*d-%s", kDigits,
                         NumberIn(newest.substr(0, kDigits)) + 1, RandomId());
}

std::string IndexName(std::string_view claim, int64_t number) {
  return absl::StrFormat("%s-%0*d", claim, kDigits, number);
}

std::string_view ClaimOfIndex(std::string_view index) {
  return index.substr(0, index.rfind('-'));
}

int64_t NumberOfIndex(std::string_view index) {
  return NumberIn(index.substr(index.rfind('-') + 1));
}

std::string NewRecordsName(int64_t run) {
  return absl::StrCat("run-", run, "-", RandomId(), ".records");
}

std::string MirrorFolder::PathOf(Part part, std::string_view name) const {
  constexpr std::string_view kNames[] = {"claims", "index", "files"};
  return absl::StrCat(uri_, "/", kNames[part], "/", name);
}

absl::Status MirrorFolder::Prepare() const {
  if (HasScheme(uri_)) return absl::OkStatus();
  for (const Part part : {kClaims, kIndexes, kFiles}) {
    std::string folder = PathOf(part, "");
    folder.pop_back();
    if (const absl::Status made = MakePrivateFolder(folder); !made.ok())
      return BadInput("cannot make %s: %s", folder, made.message());
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<std::string>> MirrorFolder::List(Part part) const {
  ABSL_ASSIGN_OR_RETURN(const auto entries,
                        FileTree().Children(PathOf(part, "")));
  std::vector<std::string> names;
  for (const FileEntry& entry : entries) {
    if (entry.kind == FileEntry::kFile && IsOurs(part, entry.name()))
      names.push_back(entry.name());
  }
  std::ranges::sort(names);
  return names;
}

absl::StatusOr<std::string> MirrorFolder::Newest(Part part) const {
  ABSL_ASSIGN_OR_RETURN(const std::vector<std::string> names, List(part));
  return names.empty() ? "" : names.back();
}

absl::Status MirrorFolder::WriteIndex(const std::string& name,
                                      const v1::MirrorIndex& index) const {
  const std::string bytes = index.SerializeAsString();
  return WriteAnywhere(PathOf(kIndexes, name),
                       absl::StrCat(Digest(bytes), "\n", bytes));
}

absl::StatusOr<v1::MirrorIndex> MirrorFolder::ReadIndex(
    const std::string& name) const {
  const std::string path = PathOf(kIndexes, name);
  ABSL_ASSIGN_OR_RETURN(const std::string file,
                        ReadAnywhere(path, kMaxMessageBytes));
  const std::string_view bytes =
      std::string_view(file).substr(file.find('\n') + 1);
  v1::MirrorIndex index;
  if (!file.starts_with(Digest(bytes)) || !index.ParseFromString(bytes))
    return DamageError(path);
  if (index.format_version() > kMirrorFormatVersion) {
    return BadInput(
        "the mirror %s has format version %d and this lockstep reads up to %d; "
        "upgrade lockstep",
        uri_, index.format_version(), kMirrorFormatVersion);
  }
  return index;
}

absl::StatusOr<v1::RunRecords> MirrorFolder::ReadRecords(
    const v1::MirrorIndex::Run& run) const {
  const std::string path = PathOf(kFiles, run.records());
  ABSL_ASSIGN_OR_RETURN(const std::string bytes,
                        ReadAnywhere(path, kMaxMessageBytes));
  v1::RunRecords records;
  if (Digest(bytes) != run.checksum() || !records.ParseFromString(bytes))
    return DamageError(path);
  return records;
}

}  // namespace lockstep::coordinator
