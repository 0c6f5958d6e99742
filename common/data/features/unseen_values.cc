#include "common/data/features/unseen_values.h"

#include "absl/status/status_macros.h"
#include "common/data/columns/kind_table.h"

namespace lockstep {

v1::Unseen& UnseenValues::Of(int column) {
  while (counts_.size() <= column) counts_.Add();
  return counts_[column];
}

void UnseenValues::Merge(const List& later) {
  for (int i = 0; i < later.size(); ++i) {
    v1::Unseen& unseen = Of(i);
    if (unseen.count() == 0) unseen.set_value(later[i].value());
    unseen.set_count(unseen.count() + later[i].count());
    unseen.set_counts_values(later[i].counts_values());
    unseen.set_cut_rows(unseen.cut_rows() + later[i].cut_rows());
  }
}

absl::Status UnseenValues::Merge(const v1::Encoding& encoding,
                                 const v1::ScanResult& result) {
  Merge(result.unseen());
  for (const ColumnEncoding& column : ColumnEncodings(encoding)) {
    if (column.index >= result.sums_size()) break;
    ABSL_RETURN_IF_ERROR(column.kind.FindUnseen(
        column, result.sums(column.index), Of(column.index)));
  }
  return absl::OkStatus();
}

std::vector<std::string> UnseenValues::Notes(
    const v1::Encoding& encoding) const {
  std::vector<std::string> notes;
  for (const ColumnEncoding& column : ColumnEncodings(encoding)) {
    if (column.index >= counts_.size()) break;
    const v1::Unseen& unseen = counts_[column.index];
    if (unseen.count() > 0 || unseen.cut_rows() > 0)
      notes.push_back(column.kind.UnseenNote(column, unseen));
  }
  return notes;
}

}  // namespace lockstep
