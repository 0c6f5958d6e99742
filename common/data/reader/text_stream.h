// Opens a text file as a stream of UTF-8, whatever its compression and its
// encoding. The CSV reader builds on it, and so can any other text format.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "common/data/storage/storage.h"

namespace arrow::io {
class InputStream;
}

namespace lockstep {

using TextStream = std::shared_ptr<arrow::io::InputStream>;

// Whether the name's extension is that of a known compression, such as .gz.
bool IsCompressed(const std::string& path);

// Opens the whole text. `encoding` is a name that ICU knows, or empty for
// UTF-8.
absl::StatusOr<TextStream> OpenText(const Storage& storage,
                                    const v1::DataFile& file,
                                    const std::string& encoding);

// Opens the bytes [begin, end) of that text, or all from `begin` on if `end` is
// 0. There is no seeking in a compressed or converted file, so its text is
// first written to the cache folder, where the file's other ranges find it too.
absl::StatusOr<TextStream> OpenTextRange(const Storage& storage,
                                         const v1::DataFile& file,
                                         const std::string& encoding,
                                         int64_t begin, int64_t end,
                                         const Interrupted& interrupted);

// Turns a failure to read such a stream into an error for the user.
absl::Status TextError(const std::string& path, const arrow::Status& status);

}  // namespace lockstep
