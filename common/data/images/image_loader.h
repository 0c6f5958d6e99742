// Stands between a table's reader and the code that encodes its images. It
// fetches the files that cells name, and takes out the rows whose image is
// broken. So what comes after it sees only bytes, wherever they came from.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "common/base/digest.h"
#include "common/data/batch/file_cells.h"
#include "common/data/storage/storage.h"

namespace lockstep {

// The file that a cell of the `table` names. A relative path starts in the
// table's own folder.
std::string PathInCell(std::string_view table, std::string_view cell);

// The storage must outlive it. Not thread-safe.
class ImageLoader {
 public:
  // One column of images in the batches.
  struct Column {
    int index = 0;
    // Whether a row with a broken image is left out, and is no error.
    bool skips_broken = false;
    std::string key = "data";  // Of its input, for messages.
  };

  // Consecutive rows whose images are all there, from row `first` of the batch
  // that was loaded.
  using Visitor = absl::FunctionRef<absl::Status(Batch& rows, int64_t first)>;

  // With `verifies`, it decodes each image to see whether it is broken.
  // Otherwise only one that cannot be fetched counts as that.
  ImageLoader(const Storage& storage, std::vector<Column> columns,
              bool verifies);

  // Holds only a few rows' images at a time. A path outside the data roots and
  // an outage are errors even where broken images are skipped.
  absl::Status Load(const Batch& batch, const Interrupted& interrupted,
                    Visitor visit);

  // These are about all the rows so far.
  int64_t broken_rows() const { return broken_rows_; }
  const std::string& first_broken() const { return first_broken_; }
  // The digest of the files that cells named. Empty if none did.
  std::string FilesChecksum() const;
  // The error for a FilesChecksum() that is not what the first pass found.
  absl::Status ChangedError() const;

 private:
  // Puts the bytes in place of the column's paths, and gives each row that has
  // no error yet that of its image.
  absl::Status LoadColumn(size_t number, const Interrupted& interrupted,
                          Batch& batch, std::vector<absl::Status>& errors);

  const Storage& storage_;
  const std::vector<Column> columns_;
  const bool verifies_;
  int64_t broken_rows_ = 0;
  std::string first_broken_;
  // One for each column, so that it does not matter where batches end.
  std::vector<Digester> files_;
  std::string first_path_;
  std::string last_path_;
};

}  // namespace lockstep
