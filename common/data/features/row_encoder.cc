#include "common/data/features/row_encoder.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "absl/status/status_macros.h"
#include "common/data/columns/kind_table.h"
#include "glog/logging.h"

namespace lockstep {
namespace {

// For each input, what the outputs that reconstruct it ask of its numbers.
std::vector<v1::Label::Range> ReconstructedRanges(
    const v1::Encoding& encoding) {
  std::vector ranges(std::max(encoding.inputs_size(), 1), v1::Label::RANGE_ANY);
  for (const v1::Label* const label : LabelsOf(encoding)) {
    for (int i = 0; label->has_reconstructs() && i < std::ssize(ranges); ++i) {
      if (encoding.inputs().empty() ||
          label->reconstructs() == encoding.inputs(i).name())
        ranges[i] = std::max(ranges[i], label->range());
    }
  }
  return ranges;
}

}  // namespace

RowEncoder::RowEncoder(const v1::Encoding& encoding,
                       std::vector<std::string> weights, TextVectors* vectors)
    : encoding_(encoding),
      weights_(std::move(weights)),
      layout_(encoding, !weights_.empty()),
      labels_(encoding),
      options_{.vectors = vectors} {
  std::vector<int> all(std::max(encoding.inputs_size(), 1));
  std::iota(all.begin(), all.end(), 0);
  KeepInputs(all);
}

void RowEncoder::KeepInputs(absl::Span<const int> inputs) {
  const std::vector<v1::Label::Range> ranges = ReconstructedRanges(encoding_);
  columns_.clear();
  sources_.clear();
  for (const ColumnEncoding& column : ColumnEncodings(encoding_)) {
    if (!std::ranges::binary_search(inputs, column.input)) continue;
    const std::vector<std::string> own = column.kind.Sources(column);
    columns_.push_back({column.index, column.kind.NewPacker(column),
                        static_cast<int>(sources_.size()),
                        static_cast<int>(own.size()), ranges[column.input],
                        column.input});
    sources_.insert(sources_.end(), own.begin(), own.end());
  }
  sources_in_order_.resize(sources_.size());
  std::iota(sources_in_order_.begin(), sources_in_order_.end(), 0);
}

std::vector<std::string> RowEncoder::Columns() const {
  std::vector<std::string> columns = sources_;
  for (const std::string& weight : weights_) {
    if (!weight.empty()) columns.push_back(weight);
  }
  return columns;
}

const v1::Image* RowEncoder::ImageOf(const Column& column) const {
  const bool is_image = column.index < encoding_.features_size() &&
                        encoding_.features(column.index).has_image();
  return is_image ? &encoding_.features(column.index).image() : nullptr;
}

std::vector<ImageLoader::Column> RowEncoder::ImageColumns() const {
  std::vector<ImageLoader::Column> images;
  for (const Column& column : columns_) {
    if (const v1::Image* const image = ImageOf(column))
      images.push_back({column.first_source, image->skips_broken()});
  }
  return images;
}

void RowEncoder::CountBroken(const ImageLoader& loader) {
  if (loader.broken_rows() == 0) return;
  // They are rows, and so one column counts them all.
  v1::Unseen& unseen =
      unseen_.Of(std::ranges::find_if(columns_, [&](const Column& column) {
                   return ImageOf(column) != nullptr;
                 })->index);
  if (unseen.count() == 0) unseen.set_value(loader.first_broken());
  unseen.set_count(unseen.count() + loader.broken_rows());
}

absl::Status RowEncoder::PackFeatures(Batch& batch, Rows rows,
                                      absl::Span<float* const> packed,
                                      absl::Span<const int> columns,
                                      const Interrupted& interrupted) {
  return PackColumns(batch, rows, packed, columns, interrupted,
                     /*labelled=*/false);
}

absl::Status RowEncoder::PackColumns(Batch& batch, Rows rows,
                                     absl::Span<float* const> packed,
                                     absl::Span<const int> columns,
                                     const Interrupted& interrupted,
                                     bool labelled) {
  batch.SetEncodingVersion(encoding_.version());
  if (rows.empty()) return absl::OkStatus();
  if (columns.empty()) columns = sources_in_order_;
  for (const Column& column : columns_) {
    const PackTarget target = {
        batch,
        columns.subspan(column.first_source, column.sources),
        rows,
        packed,
        layout_.offset(column.index),
        labelled ? column.range : v1::Label::RANGE_ANY,
        labelled};
    ABSL_RETURN_IF_ERROR(column.packer->Pack(target, options_, interrupted,
                                             unseen_.Of(column.index)));
  }
  return absl::OkStatus();
}

absl::Status RowEncoder::PackLabelled(
    Batch& values, Batch& labels, absl::FunctionRef<float*(int)> destination,
    const Interrupted& interrupted) {
  ABSL_ASSIGN_OR_RETURN(const Labels read, labels_.Read(labels));
  std::vector<float*> packed(values.rows());
  for (const int row : read.rows) packed[row] = destination(row);
  ABSL_RETURN_IF_ERROR(PackTargets(values, labels, read, packed));
  const PackedRows kept = PackedRows::Among(read.rows, packed);
  ABSL_RETURN_IF_ERROR(PackColumns(values, kept.rows, kept.packed, {},
                                   interrupted, /*labelled=*/true));
  for (const Column& column : columns_) {
    if (column.words() == nullptr) continue;
    ABSL_RETURN_IF_ERROR(labels_.PackTags(labels, read, kept, layout_.label(),
                                          column.input, *column.words(),
                                          unseen_.Of(column.index)));
  }
  return absl::OkStatus();
}

std::pair<const WordPacker*, int64_t> RowEncoder::WordsOf(int input) const {
  const auto column = std::ranges::find_if(columns_, [&](const Column& each) {
    return each.input == input && each.words() != nullptr;
  });
  CHECK(column != columns_.end()) << "no tagged text in the input " << input;
  return {column->words(), layout_.offset(column->index)};
}

absl::Status RowEncoder::PackEveryRow(Batch& values, Batch& labels,
                                      absl::Span<float* const> packed) {
  ABSL_ASSIGN_OR_RETURN(const Labels read, labels_.Read(labels));
  ABSL_RETURN_IF_ERROR(PackTargets(values, labels, read, packed));
  return PackColumns(values, values.AllRows(), packed, {}, NeverInterrupted,
                     /*labelled=*/true);
}

absl::Status RowEncoder::PackTargets(Batch& values, Batch& labels,
                                     const Labels& read,
                                     absl::Span<float* const> packed) const {
  ABSL_RETURN_IF_ERROR(labels_.Pack(labels, read, packed, layout_.label(),
                                    options_.checks_outliers));
  int column = sources_in_order_.size();
  for (int output = 0; output < std::ssize(weights_); ++output) {
    const int64_t at = layout_.weight() + output;
    for (float* const row : packed) {
      if (row) row[at] = 1;
    }
    if (weights_[output].empty()) continue;
    // A row that lacks the output's labels needs no weight for it.
    const PackedRows own =
        PackedRows::Among(read.outputs.at(output).rows, packed);
    ABSL_ASSIGN_OR_RETURN(const auto weights,
                          ReadWeights(values, column++, own.rows));
    for (size_t i = 0; i < weights.size(); ++i) own.packed[i][at] = weights[i];
  }
  return absl::OkStatus();
}

void RowEncoder::SaveNewValues(v1::ScanResult& result) const {
  while (result.sums_size() < std::ssize(columns_)) result.add_sums();
  for (const Column& column : columns_) column.packer->SaveNewValues(result);
}

}  // namespace lockstep
