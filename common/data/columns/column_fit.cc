#include "common/data/columns/column_fit.h"

#include "common/base/messages.h"
#include "common/data/columns/kind_table.h"
#include "common/data/statistics/number_summary.h"

namespace lockstep {

std::vector<std::string> FeatureFit::Sources() const {
  return {options_.feature.column()};
}

void FeatureFit::Save(v1::ScanResult& result) const {
  v1::ColumnSums& sums = *result.add_sums();
  sums.set_values(values_);
  SaveSums(sums);
}

absl::Status FeatureFit::Merge(const v1::ScanResult& result) {
  if (options_.index >= result.sums_size()) return MismatchedResultError();
  const v1::ColumnSums& sums = result.sums(options_.index);
  values_ += sums.values();
  return MergeSums(sums);
}

absl::Status FeatureFit::Finish(const FitTotals& totals, v1::Encoding& encoding,
                                std::vector<std::string>& notes) const {
  if (options_.config.id_limit > 0 &&
      !KindOf(options_.feature).traits().can_hold_ids) {
    return BadInput(
        "model[0]: an embedding takes ids, but the column %s holds no numbers; "
        "name it under data.text or data.ignore",
        Quoted(options_.feature.column()));
  }
  v1::Feature& feature = *encoding.add_features() = options_.feature;
  feature.set_missing_rows(totals.training_rows - values_);
  return FinishFeature(totals.training_rows, feature, notes);
}

}  // namespace lockstep
