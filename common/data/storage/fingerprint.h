// Identifies data files by their contents. A run needs the same data from start
// to end, on every worker, but the files may be moved or renamed in between.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "common/data/storage/storage.h"

namespace lockstep {

// Up to this size of a data set, every worker hashes the whole of every file.
inline constexpr int64_t kMaxHashedBytes = int64_t{2} << 30;

// With `whole`, this is the digest of the file. Otherwise it is partial:
// "ends-" and the digest of the file's size and of its first and last 64 KiB.
// The checksums of the pieces then cover whatever else the job reads. A folder
// of images has the fingerprint of its ImageListing.
absl::StatusOr<std::string> Fingerprint(const Storage& storage,
                                        const v1::DataFile& file, bool whole,
                                        const Interrupted& interrupted);

// Finds each of the `planned` files among those `present`, and returns them
// with their present paths. A file that has changed, gone or been added is
// InvalidArgument, and the error names it.
absl::StatusOr<v1::DataFiles> LocateFiles(
    const Storage& storage, const std::vector<v1::DataFile>& present,
    v1::DataFiles planned, const Interrupted& interrupted);

// Whether a file that LocateFiles() has accepted could still have changed: its
// fingerprint is partial, and its path and times do not rule that out. Only the
// checksums of its pieces can then tell.
bool MayHaveChanged(const v1::DataFile& planned, const v1::DataFile& present);

}  // namespace lockstep
