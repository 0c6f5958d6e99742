#include "common/data/reader/table_reader.h"

#include <algorithm>

#include "common/base/messages.h"
#include "common/data/paths/limits.h"

namespace lockstep {

absl::Status CheckColumnCount(const std::string& path, int64_t columns) {
  if (columns <= kMaxColumns) return absl::OkStatus();
  return BadInput("%s has %s columns, over the limit of %s", path,
                  Grouped(columns), Grouped(kMaxColumns));
}

int64_t PieceBytes(const TableReader::OutlineOptions& options) {
  return std::max<int64_t>(options.names_images ? kImagePieceBytes : 4 << 20,
                           options.data_set_bytes / kMaxPieces);
}

absl::Status ChangedWhileReadError(const std::string& path) {
  return BadInput(
      "%s changed while it was read; try again once nothing writes to it",
      path);
}

}  // namespace lockstep
