// Reads the columns of an input's `text` as one text for each row.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "common/data/batch/batch.h"
#include "common/data/columns/column_kind.h"

namespace lockstep {

// Each row's texts, with a space between those that are there.
absl::StatusOr<std::vector<std::string>> JoinTexts(
    Batch& batch, absl::Span<const int> columns, Rows rows);

// The base for the kinds of such a text. Free text is never detected: its
// columns are no features.
class JoinedTextKind : public ColumnKind {
 public:
  JoinedTextKind() : ColumnKind({.name = "text"}) {}

  bool Claims(const v1::ColumnEvidence& /*evidence*/,
              Detection::Reason /*reason*/) const final {
    return false;
  }
  absl::Status Configure(const Detection& detection, v1::Feature& feature,
                         std::vector<std::string>& notes) const final;
  std::vector<std::string> Sources(const ColumnEncoding& column) const final;
};

}  // namespace lockstep
