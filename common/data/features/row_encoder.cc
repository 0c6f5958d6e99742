#include "common/data/features/row_encoder.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "absl/status/status_macros.h"
#include "common/data/columns/kind_table.h"

namespace lockstep {

RowEncoder::RowEncoder(const v1::Encoding& encoding, std::string weight,
                       TextVectors* vectors)
    : encoding_(encoding),
      weight_(std::move(weight)),
      layout_(encoding, !weight_.empty()),
      labels_(encoding),
      options_{.vectors = vectors} {
  int first_source = 0;
  for (const ColumnEncoding& column : ColumnEncodings(encoding)) {
    const int sources = column.kind.Sources(column).size();
    columns_.push_back({column.kind.NewPacker(column), first_source, sources});
    first_source += sources;
  }
  sources_in_order_.resize(first_source);
  std::iota(sources_in_order_.begin(), sources_in_order_.end(), 0);
}

std::vector<std::string> RowEncoder::Columns() const {
  std::vector<std::string> columns = FeatureColumns(encoding_);
  if (layout_.has_weight()) columns.push_back(weight_);
  return columns;
}

absl::Status RowEncoder::PackFeatures(Batch& batch, Rows rows,
                                      absl::Span<float* const> packed,
                                      absl::Span<const int> columns,
                                      const Interrupted& interrupted) {
  batch.SetEncodingVersion(encoding_.version());
  if (rows.empty()) return absl::OkStatus();
  if (columns.empty()) columns = sources_in_order_;
  for (int i = 0; i < std::ssize(columns_); ++i) {
    const Column& column = columns_[i];
    const PackTarget target = {
        batch, columns.subspan(column.first_source, column.sources), rows,
        packed, layout_.offset(i)};
    ABSL_RETURN_IF_ERROR(
        column.packer->Pack(target, options_, interrupted, unseen_.Of(i)));
  }
  return absl::OkStatus();
}

absl::Status RowEncoder::PackLabelled(Batch& values, Batch& labels,
                                      absl::FunctionRef<float*()> destination,
                                      const Interrupted& interrupted) {
  ABSL_ASSIGN_OR_RETURN(const Labels read, labels_.Read(labels));
  std::vector<int> kept;
  std::vector<int> rows;
  std::vector<float*> packed;
  for (int i = 0; i < std::ssize(read.rows); ++i) {
    float* const row = destination();
    if (row == nullptr) continue;
    kept.push_back(i);
    rows.push_back(read.rows[i]);
    packed.push_back(row);
  }
  ABSL_RETURN_IF_ERROR(PackTargets(values, labels, read, kept, rows, packed));
  return PackFeatures(values, rows, packed, {}, interrupted);
}

absl::Status RowEncoder::PackEveryRow(Batch& values, Batch& labels,
                                      absl::Span<float* const> packed) {
  ABSL_ASSIGN_OR_RETURN(const Labels read, labels_.Read(labels));
  for (float* const row : packed)
    std::fill_n(row + layout_.label(), layout_.labels(), NAN);
  std::vector<int> all(read.rows.size());
  std::iota(all.begin(), all.end(), 0);
  std::vector<float*> labelled(all.size());
  for (const int i : all) labelled[i] = packed[read.rows[i]];
  ABSL_RETURN_IF_ERROR(
      PackTargets(values, labels, read, all, read.rows, labelled));
  return PackFeatures(values, values.AllRows(), packed);
}

absl::Status RowEncoder::PackTargets(Batch& values, Batch& labels,
                                     const Labels& read,
                                     absl::Span<const int> kept, Rows rows,
                                     absl::Span<float* const> packed) const {
  ABSL_RETURN_IF_ERROR(labels_.Pack(read, kept,
                                    {labels, {}, rows, packed, layout_.label()},
                                    options_.checks_outliers));
  if (!layout_.has_weight()) return absl::OkStatus();
  ABSL_ASSIGN_OR_RETURN(const auto weights,
                        ReadWeights(values, sources_in_order_.size(), rows));
  for (size_t i = 0; i < rows.size(); ++i)
    packed[i][layout_.weight()] = weights[i];
  return absl::OkStatus();
}

void RowEncoder::SaveNewValues(v1::ScanResult& result) const {
  if (!options_.counts_new_values) return;
  while (result.sums_size() < encoding_.features_size()) result.add_sums();
  for (const Column& column : columns_) column.packer->SaveNewValues(result);
}

}  // namespace lockstep
