// The files of a mirror, on a disk or in a store. docs/formats.md describes
// them. No file is ever written twice, so two writers cannot spoil each
// other's.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "proto/journal.pb.h"

namespace lockstep::coordinator {

inline constexpr int kMirrorFormatVersion = 1;

// The name of a claim is its number and a random id. That of an index is the
// name of its writer's claim, and then its own number. Both sort by age.
std::string NewClaimName(std::string_view newest);
std::string IndexName(std::string_view claim, int64_t number);
std::string_view ClaimOfIndex(std::string_view index);
int64_t NumberOfIndex(std::string_view index);
// A new name for a file with the records of a run.
std::string NewRecordsName(int64_t run);

class MirrorFolder {
 public:
  enum Part { kClaims, kIndexes, kFiles };

  explicit MirrorFolder(std::string uri) : uri_(std::move(uri)) {}

  const std::string& uri() const { return uri_; }
  std::string PathOf(Part part, std::string_view name) const;

  // Makes the folders, on a disk.
  absl::Status Prepare() const;
  // In order. It leaves out any file whose name is not one of ours.
  absl::StatusOr<std::vector<std::string>> List(Part part) const;
  // The last of those names, or an empty one.
  absl::StatusOr<std::string> Newest(Part part) const;

  absl::Status WriteIndex(const std::string& name,
                          const v1::MirrorIndex& index) const;
  // Both return DataLoss for a damaged file.
  absl::StatusOr<v1::MirrorIndex> ReadIndex(const std::string& name) const;
  absl::StatusOr<v1::RunRecords> ReadRecords(
      const v1::MirrorIndex::Run& run) const;

 private:
  std::string uri_;
};

}  // namespace lockstep::coordinator
