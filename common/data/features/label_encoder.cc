#include "common/data/features/label_encoder.h"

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

}  // namespace

LabelEncoder::LabelEncoder(const v1::Encoding& encoding)
    : encoding_(encoding),
      count_(1 + encoding.more_labels_size()),
      classes_(encoding.label().classes(), encoding.version()) {
  if (!encoding.label().numbered()) return;
  for (int i = 0; i < encoding.label().classes().values_size(); ++i)
    classes_.Assign(absl::StrCat(i), i);
}

absl::StatusOr<Labels> LabelEncoder::Read(Batch& batch) const {
  batch.SetEncodingVersion(encoding_.version());
  return ReadLabels(batch, encoding_.label().has_classes(), count_, &classes_);
}

absl::Status LabelEncoder::Pack(const Labels& labels,
                                absl::Span<const int> kept,
                                const PackTarget& target,
                                bool checks_outliers) const {
  const bool classes = encoding_.label().has_classes();
  std::vector<double> numbers(kept.size());
  for (int column = 0; column < count_; ++column) {
    const PackTarget own = {target.batch, absl::MakeConstSpan(&column, 1),
                            target.rows, target.packed, target.offset + column};
    for (size_t i = 0; i < kept.size(); ++i) {
      const size_t at = kept[i] * count_ + column;
      const std::optional<double> number =
          classes ? std::optional<double>(ClassOf(labels.names[at]))
                  : labels.numbers[at];
      if (!number) {
        return UnknownLabelError(own.CellName(i), labels.names[at],
                                 encoding_.label());
      }
      numbers[i] = *number;
    }
    // For classes this is the default scaling, which changes nothing.
    const v1::Scaling& scaling = LabelAt(encoding_, column).number();
    if (checks_outliers) {
      ABSL_RETURN_IF_ERROR(CheckOutliers(numbers, labels.units[column], scaling,
                                         encoding_.version(), own));
    }
    ABSL_RETURN_IF_ERROR(
        PackNumbers(numbers, scaling, /*keeps_missing=*/false, own));
  }
  return absl::OkStatus();
}

}  // namespace lockstep
