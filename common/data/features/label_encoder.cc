#include "common/data/features/label_encoder.h"

#include <algorithm>
#include <cmath>
#include <string>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "common/base/messages.h"
#include "common/data/columns/scaling.h"
#include "common/data/features/encoding_columns.h"

namespace lockstep {
namespace {

absl::Status UnknownLabelError(const std::string& cell_name,
                               std::string_view name, const v1::Label& label) {
  const std::vector<std::string> classes = Names(label.classes());
  return BadInput(
      "%s: the label %s is not a class of this model; %sspell it as one of %s",
      cell_name, Quoted(name), Suggestion(name, classes), QuotedList(classes));
}

// This and the next two write the labels values[kept[i]] to the target's row i.
absl::Status PackLabelArrays(const LabelValues& values,
                             absl::Span<const int> kept,
                             const v1::Scaling& scaling,
                             const PackTarget& target) {
  const size_t width = ElementCount(values.shape);
  const double origin = scaling.origin();
  const float offset = scaling.offset();
  const float scale = scaling.scale();
  for (size_t i = 0; i < kept.size(); ++i) {
    const double* const numbers = &values.numbers[kept[i] * width];
    float* const packed = target.At(i);
    for (size_t at = 0; at < width; ++at) {
      packed[at] = Scaled(numbers[at] - origin, 0, offset, scale);
      if (std::isinf(packed[at]))
        return ScaledTooLargeError(target, i, numbers[at]);
    }
  }
  return absl::OkStatus();
}

absl::Status PackClassIndices(const LabelValues& values,
                              absl::Span<const int> kept,
                              const v1::Label& label,
                              const PackTarget& target) {
  const size_t width = ElementCount(values.shape);
  for (size_t i = 0; i < kept.size(); ++i) {
    for (size_t at = 0; at < width; ++at) {
      const double index = values.numbers[kept[i] * width + at];
      const bool ignored =
          label.has_ignored_class() && index == label.ignored_class();
      if (!ignored && (index < 0 || index >= label.class_count())) {
        return BadInput(
            "%s: has the class %g, but the model's are 0 to %d; correct it, "
            "give the last layer more units, or name it as the loss's "
            "ignore_class",
            target.CellName(i), index, label.class_count() - 1);
      }
      target.At(i)[at] = ignored ? -1 : static_cast<float>(index);
    }
  }
  return absl::OkStatus();
}

absl::Status PackClasses(const LabelValues& values, absl::Span<const int> kept,
                         const v1::Label& label, const CategoryIndex& classes,
                         const PackTarget& target) {
  for (size_t i = 0; i < kept.size(); ++i) {
    const std::string_view name = values.names[kept[i]];
    const std::optional<int> index = classes.Find(name);
    if (!index) return UnknownLabelError(target.CellName(i), name, label);
    *target.At(i) = *index;
  }
  return absl::OkStatus();
}

// Writes a 1 for each of a row's classes, and a 0 for the others.
absl::Status PackMultiHot(const LabelValues& values, absl::Span<const int> kept,
                          const v1::Label& label, const CategoryIndex& classes,
                          const PackTarget& target) {
  for (size_t i = 0; i < kept.size(); ++i) {
    std::fill_n(target.At(i), label.shape(0), 0.0F);
    for (const std::string_view name : values.NamesOf(kept[i])) {
      const std::optional<int> index = classes.Find(name);
      if (!index) return UnknownLabelError(target.CellName(i), name, label);
      target.At(i)[*index] = 1;
    }
  }
  return absl::OkStatus();
}

}  // namespace

CategoryIndex ClassIndexOf(const v1::Label& label, int version) {
  CategoryIndex index(label.classes(), version);
  for (int i = 0; label.numbered() && i < label.classes().values_size(); ++i)
    index.Assign(absl::StrCat(i), i);
  return index;
}

LabelEncoder::LabelEncoder(const v1::Encoding& encoding)
    : version_(encoding.version()), targets_(TargetsOf(encoding)) {
  classes_.reserve(targets_.size());
  for (const Target& target : targets_)
    classes_.push_back(ClassIndexOf(*target.labels[0], version_));
}

absl::StatusOr<Labels> LabelEncoder::Read(Batch& batch) const {
  batch.SetEncodingVersion(version_);
  std::vector<LabelSource> sources(targets_.size());
  for (size_t i = 0; i < targets_.size(); ++i) {
    const v1::Label& first = *targets_[i].labels[0];
    if (!HasColumn(first)) continue;
    sources[i] = {static_cast<int>(targets_[i].labels.size()),
                  first.has_classes(), first.range(), &classes_[i],
                  LabelLists::Of(first)};
  }
  return ReadLabels(batch, sources);
}

absl::Status LabelEncoder::Pack(Batch& batch, const Labels& labels,
                                absl::Span<float* const> packed, int64_t offset,
                                bool checks_outliers) const {
  for (size_t output = 0; output < targets_.size(); ++output) {
    const OutputLabels& read = labels.outputs[output];
    const PackedRows own = PackedRows::Among(read.rows, packed);
    for (size_t column = 0; column < read.columns.size(); ++column) {
      const LabelValues& values = read.columns[column];
      const v1::Label& label = *targets_[output].labels[column];
      const Shape shape(label.shape().begin(), label.shape().end());
      const PackTarget target = {batch, absl::MakeConstSpan(&values.column, 1),
                                 own.rows, own.packed, offset};
      offset += ElementCount(shape);
      for (size_t row = 0;
           read.rows.size() < packed.size() && row < packed.size(); ++row) {
        if (packed[row])
          std::fill(packed[row] + target.offset, packed[row] + offset, NAN);
      }
      if (own.rows.empty() || label.has_tags_of()) continue;
      if (label.multiple()) {
        ABSL_RETURN_IF_ERROR(
            PackMultiHot(values, own.places, label, classes_[output], target));
        continue;
      }
      if (values.shape != shape)
        return LabelShapeError(target.CellName(0), values.shape, shape);
      if (targets_[output].labels[0]->has_classes()) {
        ABSL_RETURN_IF_ERROR(PackClasses(values, own.places,
                                         *targets_[output].labels[0],
                                         classes_[output], target));
      } else if (label.range() == v1::Label::RANGE_INDICES) {
        ABSL_RETURN_IF_ERROR(
            PackClassIndices(values, own.places, label, target));
      } else if (!shape.empty()) {
        ABSL_RETURN_IF_ERROR(
            PackLabelArrays(values, own.places, label.number(), target));
      } else {
        std::vector<double> numbers(own.places.size());
        for (size_t i = 0; i < numbers.size(); ++i)
          numbers[i] = values.numbers[own.places[i]];
        if (checks_outliers) {
          ABSL_RETURN_IF_ERROR(CheckOutliers(numbers, values.units,
                                             label.number(), version_, target));
        }
        ABSL_RETURN_IF_ERROR(PackNumbers(numbers, label.number(),
                                         /*keeps_missing=*/false, target));
      }
    }
  }
  return absl::OkStatus();
}

absl::Status LabelEncoder::PackTags(const Batch& batch, const Labels& labels,
                                    const PackedRows& rows, int64_t offset,
                                    int input, const WordPacker& words,
                                    v1::Unseen& cut) const {
  std::vector<bool> tagged(rows.rows.size());
  for (size_t output = 0; output < targets_.size(); ++output) {
    const v1::Label& label = *targets_[output].labels[0];
    const int64_t first = offset;
    if (HasColumn(label)) offset += targets_[output].count;
    if (!label.has_tags_of() || label.tags_of() != input) continue;
    const OutputLabels& read = labels.outputs[output];
    for (size_t i = 0; i < rows.rows.size(); ++i) {
      const auto found = std::ranges::lower_bound(read.rows, rows.rows[i]);
      if (found == read.rows.end() || *found != rows.rows[i]) continue;
      tagged[i] = true;
      const WordRow& row = words.rows()[i];
      const auto tags = read.columns[0].NamesOf(found - read.rows.begin());
      const auto place = [&] {
        return batch.Place(*found, read.columns[0].column);
      };
      if (std::ssize(tags) != row.size()) {
        return BadInput(
            "%s: has %s, but its text has %s; give each word one tag", place(),
            Counted(tags.size(), "tag"), Counted(row.size(), "word"));
      }
      float* const steps = rows.packed[i] + first;
      std::fill_n(steps, label.shape(0), -1.0F);
      const int end = words.End(row, 0);
      for (int word = 0; word < row.size(); ++word) {
        if (tags[word].empty()) continue;
        const std::optional<int> index = classes_[output].Find(tags[word]);
        if (!index) return UnknownLabelError(place(), tags[word], label);
        if (word < end)
          steps[words.StepOf(row, 0, word)] = static_cast<float>(*index);
      }
    }
  }
  for (size_t i = 0; i < tagged.size(); ++i) {
    const WordRow& row = words.rows()[i];
    const int left_out = row.size() - words.End(row, 0);
    if (!tagged[i] || left_out == 0) continue;
    cut.set_cut_rows(cut.cut_rows() + 1);
    cut.set_count(cut.count() + left_out);
  }
  return absl::OkStatus();
}

PackedRows PackedRows::Among(Rows rows, absl::Span<float* const> packed) {
  PackedRows kept;
  for (int i = 0; i < std::ssize(rows); ++i) {
    if (packed[rows[i]] == nullptr) continue;
    kept.places.push_back(i);
    kept.rows.push_back(rows[i]);
    kept.packed.push_back(packed[rows[i]]);
  }
  return kept;
}

}  // namespace lockstep
