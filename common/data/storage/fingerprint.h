// Knows data files by their contents, wherever they are.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "common/data/storage/storage.h"

namespace lockstep {

// Up to this size, every worker hashes all of a data set's files.
inline constexpr int64_t kMaxHashedBytes = int64_t{2} << 30;

// The digest of the `whole` file, or else "ends-" and that of its size and its
// two ends. The pieces' checksums then cover what the job reads of the rest.
absl::StatusOr<std::string> Fingerprint(const Storage& storage,
                                        const v1::DataFile& file, bool whole,
                                        const Interrupted& interrupted);

// Whether a fingerprint could miss a change to the file.
bool IsPartial(std::string_view fingerprint);

// Whether only the pieces' checksums can tell if a file that LocateFiles() has
// accepted is unchanged. See piece_check.h.
bool MayHaveChanged(const v1::DataFile& planned, const v1::DataFile& present);

// The `planned` files, at their places among those `present`: they may have
// been moved or renamed. One that has changed, gone or been added is
// InvalidArgument, by name.
absl::StatusOr<v1::DataFiles> LocateFiles(
    const Storage& storage, const std::vector<v1::DataFile>& present,
    v1::DataFiles planned, const Interrupted& interrupted);

}  // namespace lockstep
