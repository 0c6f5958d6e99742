#include "common/data/columns/joined_texts.h"

#include "absl/status/status_macros.h"
#include "common/data/spec/texts.h"
#include "glog/logging.h"

namespace lockstep {

absl::StatusOr<std::vector<std::string>> JoinTexts(
    Batch& batch, absl::Span<const int> columns, Rows rows) {
  std::vector<std::string> joined(rows.size());
  for (const int column : columns) {
    ABSL_ASSIGN_OR_RETURN(const auto texts, batch.Texts(column));
    for (size_t i = 0; i < rows.size(); ++i) {
      if (!joined[i].empty() && !texts[rows[i]].empty()) joined[i] += ' ';
      joined[i] += texts[rows[i]];
    }
  }
  return joined;
}

absl::Status JoinedTextKind::Configure(
    const Detection& /*detection*/, v1::Feature& /*feature*/,
    std::vector<std::string>& /*notes*/) const {
  LOG(FATAL) << "a text claims no column";
}

std::vector<std::string> JoinedTextKind::Sources(
    const ColumnEncoding& column) const {
  return ColumnsOfText(column.text);
}

}  // namespace lockstep
