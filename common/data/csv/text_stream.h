#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "common/data/storage/storage.h"

namespace arrow::io {
class InputStream;
}

namespace lockstep {

using TextStream = std::shared_ptr<arrow::io::InputStream>;

// Whether the name ends like that of a compressed file.
bool IsCompressed(const std::string& path);

// The file's text as UTF-8. `encoding` is empty if that is what it holds.
absl::StatusOr<TextStream> OpenText(const Storage& storage,
                                    const v1::DataFile& file,
                                    const std::string& encoding);

// The bytes [begin, end) of that text, or all from `begin` if `end` is 0. A
// file that must be unpacked or converted for this goes to the cache first.
absl::StatusOr<TextStream> OpenTextRange(const Storage& storage,
                                         const v1::DataFile& file,
                                         const std::string& encoding,
                                         int64_t begin, int64_t end,
                                         const Interrupted& interrupted);

// For a failure to read such a stream, or to parse it as CSV.
absl::Status TextError(const std::string& path, const arrow::Status& status);

}  // namespace lockstep
