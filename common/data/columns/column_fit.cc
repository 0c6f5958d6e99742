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
  const ColumnKind::Traits& traits = KindOf(options_.feature).traits();
  if (input().id_limit() > 0 && !traits.can_hold_ids) {
    return BadInput(
        "%s: an embedding takes ids, but the column %s holds no numbers; name "
        "it under %s.ids or %s.text, or leave it out",
        input().embedding_key, Quoted(options_.feature.column()), input().key,
        input().key);
  }
  if (input().range != v1::Label::RANGE_ANY && traits.is_time) {
    return BadInput(
        "%s: the dates of the column %s give negative values, which the loss "
        "that reconstructs them cannot take; leave it out, or use mse",
        input().key, Quoted(options_.feature.column()));
  }
  v1::Feature& feature = *encoding.add_features() = options_.feature;
  feature.set_missing_rows(totals.training_rows - values_);
  return FinishFeature(totals, feature, notes);
}

}  // namespace lockstep
