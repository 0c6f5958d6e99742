#include "common/data/pieces/validation_split.h"

#include <cmath>

#include "absl/status/status_macros.h"
#include "common/base/digest.h"
#include "common/base/messages.h"
#include "common/data/columns/kind_table.h"

namespace lockstep {

ValidationSplit::ValidationSplit(const DataConfig& config, int64_t rows,
                                 const v1::SplitCut& cut)
    : cut_(cut),
      random_(config.seed, Random::kValidationSplit),
      rows_(rows),
      last_(config.spec.validation_rows() == v1::DataSpec::ROWS_LAST) {
  const double share =
      config.spec.has_window() ? 0 : config.spec.validation_split();
  validation_rows_ = last_ ? rows - static_cast<int64_t>(rows * (1 - share))
                           : std::llround(share * rows);
}

absl::Status ValidationSplit::Read(Batch& batch,
                                   const std::vector<std::string>& columns) {
  if (!cut_.has_column()) return absl::OkStatus();
  const v1::Feature& feature = cut_.column();
  const int column = static_cast<int>(columns.size()) - 1;
  if (feature.has_ids()) {
    ABSL_RETURN_IF_ERROR(ReadGroups(batch, column));
  } else {
    ABSL_ASSIGN_OR_RETURN(keys_,
                          KindOf(feature).SortKeys(feature, batch, column));
  }
  if (std::ssize(keys_) == batch.rows()) return absl::OkStatus();
  return BadInput(
      "%s: data.validation_split.%s needs one value in every row; fill it in, "
      "or remove the row",
      batch.Place(keys_.size(), column), feature.has_ids() ? "by" : "last");
}

// It stops at a row that has no group, or several.
absl::Status ValidationSplit::ReadGroups(Batch& batch, int column) {
  ABSL_RETURN_IF_ERROR(groups_.Read(batch, column, /*separator=*/""));
  keys_.clear();
  for (int row = 0; row < batch.rows(); ++row) {
    const auto ids = groups_.Of(row);
    // NA may be a country.
    const std::string_view name =
        ids.empty() ? groups_.MissingWord(row) : ids[0];
    if (name.empty() || ids.size() > 1) break;
    keys_.emplace_back(random_.Bits(Checksum(name)) >> 1, 0);
  }
  return absl::OkStatus();
}

void AddSplitColumn(const v1::SplitCut& cut,
                    std::vector<std::string>& columns) {
  if (cut.has_column()) columns.push_back(cut.column().column());
}

}  // namespace lockstep
