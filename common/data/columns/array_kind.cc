// A column with a list, a vector, an array or an image in each cell; v1::Vector
// stores its encoding. All cells have one shape. The network gets every value,
// scaled with the statistics of its entry on the last axis, such as an image's
// channel.
#include <algorithm>
#include <cmath>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "common/base/messages.h"
#include "common/data/batch/cell_errors.h"
#include "common/data/columns/column_kind.h"
#include "common/data/columns/scaling.h"
#include "common/data/statistics/number_summary.h"

namespace lockstep {
namespace {

Shape CellShapeOf(const v1::Vector& vector) {
  return {vector.shape().begin(), vector.shape().end()};
}

// Repeats the values of the last axis over a whole cell, so that the loop which
// scales a cell can be vectorized.
std::vector<float> OverWholeCell(const v1::Vector& vector,
                                 absl::Span<const float> entries) {
  std::vector<float> all(ElementCount(CellShapeOf(vector)));
  for (size_t at = 0; at < all.size(); at += entries.size())
    std::ranges::copy(entries, &all[at]);
  return all;
}

class ArrayFit final : public FeatureFit {
 public:
  using FeatureFit::FeatureFit;

  absl::Status Add(Batch& batch, int column, Rows rows, int training) override {
    std::vector<float> scratch;
    std::vector<double> wide_scratch;
    return batch.Arrays(
        column, rows, [&](int i, const ArrayValue& cell) -> absl::Status {
          const auto cell_name = [&] { return batch.Place(rows[i], column); };
          if (cell.shape != shape_)
            ABSL_RETURN_IF_ERROR(NoteShape(cell.shape, cell_name()));
          ABSL_RETURN_IF_ERROR(
              CheckIds<float>(cell.values, input().id_limit(),
                              [&](size_t) { return cell_name(); }));
          for (size_t entry = 0; entry < missing_codes_.size(); ++entry)
            missing_codes_[entry].Add(cell.values[entry], cell_name);
          if (i >= training) return absl::OkStatus();
          CountValues(1);
          cell.wide.empty() ? AddCell(cell.values, scratch)
                            : AddCell(cell.wide, wide_scratch);
          return absl::OkStatus();
        });
  }

 private:
  template <typename Number>
  void AddCell(const std::vector<Number>& cell, std::vector<Number>& scratch) {
    for (size_t entry = 0; entry < entries_.size(); ++entry) {
      scratch.clear();
      for (size_t at = entry; at < cell.size(); at += entries_.size())
        scratch.push_back(cell[at]);
      entries_[entry].Add(scratch);
    }
  }

  // The first shape becomes the column's, and any other is an error.
  absl::Status NoteShape(const Shape& shape, const std::string& cell_name) {
    if (shape == shape_) return absl::OkStatus();
    if (!shape_.empty()) return ShapeError(cell_name, shape, shape_);
    if (ElementCount(shape) == 0) {
      return BadInput(
          "%s: is an array without values; fill it, make it null, or list the "
          "column under data.ignore",
          cell_name);
    }
    shape_ = shape;
    first_cell_ = cell_name;
    entries_.resize(shape.back());
    if (shape.size() == 1) missing_codes_.resize(shape[0]);
    return absl::OkStatus();
  }

  void SaveSums(v1::ColumnSums& sums) const override {
    sums.mutable_shape()->Add(shape_.begin(), shape_.end());
    sums.set_shape_place(first_cell_);
    for (const NumberStatistics& entry : entries_)
      *sums.add_numbers() = entry.Sums();
    for (const MissingCodes& codes : missing_codes_)
      *sums.add_missing_codes() = codes.Sums();
  }

  absl::Status MergeSums(const v1::ColumnSums& sums) override {
    if (sums.shape().empty()) return absl::OkStatus();
    ABSL_RETURN_IF_ERROR(NoteShape({sums.shape().begin(), sums.shape().end()},
                                   sums.shape_place()));
    if (sums.numbers_size() != std::ssize(entries_) ||
        sums.missing_codes_size() != std::ssize(missing_codes_))
      return MismatchedResultError();
    for (int i = 0; i < sums.numbers_size(); ++i)
      entries_[i].Merge(sums.numbers(i));
    for (int i = 0; i < sums.missing_codes_size(); ++i)
      missing_codes_[i].Merge(sums.missing_codes(i));
    return absl::OkStatus();
  }

  absl::Status FinishFeature(
      const FitTotals& /*totals*/, v1::Feature& feature,
      std::vector<std::string>& /*notes*/) const override {
    for (const MissingCodes& codes : missing_codes_) {
      if (input().id_limit() == 0)
        ABSL_RETURN_IF_ERROR(codes.Check(spec().csv()));
    }
    v1::Vector& vector = *feature.mutable_vector();
    vector.mutable_shape()->Add(shape_.begin(), shape_.end());
    for (const NumberStatistics& entry : entries_) {
      ABSL_ASSIGN_OR_RETURN(const v1::Scaling scaling,
                            FeatureScaling(input(), feature.column(), entry));
      vector.add_origin(scaling.origin());
      vector.add_mean(scaling.mean());
      vector.add_offset(scaling.offset());
      // An infinite scale keeps an entry that never varied at 0.
      vector.add_scale(StandardisesFeatures(input()) && !entry.Vary()
                           ? INFINITY
                           : scaling.scale());
    }
    if (std::ranges::count(vector.origin(), 0.0) == vector.origin_size())
      vector.clear_origin();
    return absl::OkStatus();
  }

  Shape shape_;
  std::string first_cell_;  // Where that shape was seen.
  // One for each entry of the last axis.
  std::vector<NumberStatistics> entries_;
  // The same for a flat array, whose entries are like columns. Otherwise empty.
  std::vector<MissingCodes> missing_codes_;
};

class ArrayPacker final : public ColumnPacker {
 public:
  explicit ArrayPacker(const ColumnEncoding& column)
      : vector_(column.feature.vector()),
        shape_(CellShapeOf(vector_)),
        id_limit_(column.id_limit()),
        sliced_limits_(column.feature.id_limits()),
        keeps_missing_(column.encoding.window().carry_forward()) {}

  absl::Status Pack(const PackTarget& target, const PackOptions& /*options*/,
                    const Interrupted& /*interrupted*/,
                    v1::Unseen& /*unseen*/) override {
    if (scales_.empty()) SpreadScalings();
    std::vector<bool> present(target.rows.size());
    ABSL_RETURN_IF_ERROR(target.batch.Arrays(
        target.column(), target.rows, [&](int i, const ArrayValue& cell) {
          present[i] = true;
          return cell.shape == shape_
                     ? PackCell(FromOrigins(cell), target, i)
                     : ShapeError(target.CellName(i), cell.shape, shape_);
        }));
    std::vector<float> missing;
    for (size_t i = 0; i < present.size(); ++i) {
      if (present[i]) continue;
      missing.resize(scales_.size(), NAN);
      ABSL_RETURN_IF_ERROR(PackCell(missing, target, i));
    }
    return absl::OkStatus();
  }

 private:
  // It waits for the first rows, as an encoder is also made just for its
  // layout, and a large image needs megabytes here.
  void SpreadScalings() {
    means_ = OverWholeCell(vector_, vector_.mean());
    if (keeps_missing_) std::ranges::fill(means_, NAN);
    offsets_ = OverWholeCell(vector_, vector_.offset());
    scales_ = OverWholeCell(vector_, vector_.scale());
  }

  // Takes the origins off in float64. The result lasts until the next call.
  absl::Span<const float> FromOrigins(const ArrayValue& cell) {
    if (vector_.origin().empty()) return cell.values;
    moved_.resize(cell.values.size());
    for (size_t at = 0; at < moved_.size(); ++at) {
      moved_[at] = (cell.wide.empty() ? cell.values[at] : cell.wide[at]) -
                   vector_.origin(at % vector_.origin_size());
    }
    return moved_;
  }

  absl::Status PackCell(absl::Span<const float> values,
                        const PackTarget& target, size_t i) const {
    const auto cell_name = [&](size_t) { return target.CellName(i); };
    ABSL_RETURN_IF_ERROR(CheckIds(values, id_limit_, cell_name));
    for (size_t at = 0; at < std::min(values.size(), sliced_limits_.size());
         ++at) {
      ABSL_RETURN_IF_ERROR(
          CheckIds(values.subspan(at, 1), sliced_limits_[at], cell_name));
    }
    float* const packed = target.At(i);
    int too_large = 0;
    for (size_t at = 0; at < values.size(); ++at) {
      packed[at] = Scaled(values[at], means_[at], offsets_[at], scales_[at]);
      too_large += std::isinf(packed[at]);
    }
    for (size_t at = 0; too_large > 0; ++at) {
      if (std::isinf(packed[at]))
        return ScaledTooLargeError(target, i, values[at]);
    }
    return CheckScaledRange({packed, values.size()}, target, i);
  }

  const v1::Vector& vector_;
  const Shape shape_;
  const int64_t id_limit_;
  const absl::Span<const int64_t> sliced_limits_;
  const bool keeps_missing_;
  // These three have an entry for each value of a cell.
  std::vector<float> means_;
  std::vector<float> offsets_;
  std::vector<float> scales_;
  std::vector<float> moved_;
};

class ArrayColumnKind final : public ColumnKind {
 public:
  ArrayColumnKind() : ColumnKind({.name = "array", .can_hold_ids = true}) {}

  bool Claims(const v1::ColumnEvidence& evidence,
              Detection::Reason reason) const override {
    return reason == Detection::kCells && evidence.arrays();
  }

  absl::Status Configure(const Detection& /*detection*/, v1::Feature& feature,
                         std::vector<std::string>& /*notes*/) const override {
    feature.mutable_vector();
    return absl::OkStatus();
  }

  std::unique_ptr<ColumnFit> NewFit(const FitOptions& options) const override {
    return std::make_unique<ArrayFit>(options);
  }

  std::vector<PackedSegment> Layout(
      const ColumnEncoding& column) const override {
    return {{.plain = ElementCount(CellShapeOf(column.feature.vector()))}};
  }

  std::unique_ptr<ColumnPacker> NewPacker(
      const ColumnEncoding& column) const override {
    return std::make_unique<ArrayPacker>(column);
  }

  Shape ShapeAlone(const ColumnEncoding& column) const override {
    return CellShapeOf(column.feature.vector());
  }

  std::vector<float> FillValues(const ColumnEncoding& column) const override {
    const v1::Vector& vector = column.feature.vector();
    std::vector<float> values(ElementCount(CellShapeOf(vector)));
    for (size_t at = 0; at < values.size(); ++at) {
      const int entry = at % vector.mean_size();
      values[at] = Scaled(NAN, vector.mean(entry), vector.offset(entry),
                          vector.scale(entry));
    }
    return values;
  }

  bool IsSound(const ColumnEncoding& column) const override {
    const v1::Vector& vector = column.feature.vector();
    if (vector.shape().empty() || std::ranges::min(vector.shape()) <= 0)
      return false;
    const int64_t entries = *vector.shape().rbegin();
    return vector.mean_size() == entries && vector.offset_size() == entries &&
           vector.scale_size() == entries &&
           (vector.origin().empty() || vector.origin_size() == entries);
  }

  ColumnDescription Describe(const ColumnEncoding& column,
                             const v1::DataSpec& spec) const override {
    const Shape shape = CellShapeOf(column.feature.vector());
    return {.encoding = absl::StrCat(
                ShapeText(shape), ", ",
                FeatureScalingText(spec, column.input, column.id_limit())),
            .missing = column.encoding.window().carry_forward()
                           ? kCarriedForwardText
                           : "filled with the means",
            .fields = {{"shape", shape}}};
  }
};

}  // namespace

const ColumnKind& ArrayKind() {
  static const ColumnKind& kind = *new ArrayColumnKind;
  return kind;
}

}  // namespace lockstep
