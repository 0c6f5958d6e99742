// Decodes a column of lists, NumPy arrays or images. arrays/ reads each cell,
// and this adds what depends on the file: the shape that its schema gives a
// tensor, and its markers for missing values.
#pragma once

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "common/data/arrays/array_value.h"
#include "common/data/batch/column_view.h"

namespace lockstep {

// Calls visit(i, value) for each rows[i] that is not missing. The value lasts
// only for that call. Under an `encoding_version` of 1, a tensor stays a flat
// list and a PNG's transparent colour gives an alpha channel.
absl::Status DecodeArrays(
    const ColumnView& column, Rows rows, int encoding_version,
    absl::FunctionRef<absl::Status(int, const ArrayValue&)> visit);

}  // namespace lockstep
