#include "common/data/batch/array_decoder.h"

#include <optional>

#include "absl/status/status_macros.h"
#include "common/base/messages.h"
#include "common/data/arrays/array_column.h"
#include "common/data/batch/arrow_types.h"
#include "common/data/batch/number_decoder.h"

namespace lockstep {

absl::Status DecodeArrays(
    const ColumnView& column, Rows rows, int encoding_version,
    absl::FunctionRef<absl::Status(int, const ArrayValue&)> visit) {
  const ArrayColumn cells(column.values,
                          /*key_is_alpha=*/encoding_version < 2);
  const std::optional<TensorLayout> tensor =
      encoding_version < 2 ? std::nullopt : TensorLayoutOf(column.field);
  const CellSyntax& syntax = column.syntax;
  ArrayValue value;
  for (int i = 0; i < std::ssize(rows); ++i) {
    const absl::StatusOr<bool> present = cells.Read(rows[i], value);
    if (!present.ok()) {
      return BadInput("%s: %s", column.Place(rows[i]),
                      present.status().message());
    }
    if (!*present) continue;
    if (tensor && !tensor->stored.empty() &&
        ElementCount(tensor->stored) == value.values.size()) {
      value.shape = tensor->stored;
      if (!tensor->axes.empty()) value.Transpose(tensor->axes);
    }
    if (!syntax.missing_numbers.empty()) MarkMissing(syntax, value.wide);
    if (const auto infinity = MarkMissing(syntax, value.values)) {
      return BadInput(
          "%s: its value %d is not a finite float32 number; correct it",
          column.Place(rows[i]), *infinity + 1);
    }
    ABSL_RETURN_IF_ERROR(visit(i, value));
  }
  return absl::OkStatus();
}

}  // namespace lockstep
