#include "common/data/batch/column_view.h"

#include "absl/strings/str_cat.h"
#include "arrow/type.h"
#include "common/base/messages.h"

namespace lockstep {

std::string RowOrigin::Place(int64_t row, std::string_view column) const {
  return absl::StrCat(file, ", row ", Number(row), ", column ", Quoted(column));
}

std::string ColumnView::Place(int64_t row) const {
  return origin.Place(row, field.name());
}

absl::Status ColumnView::TypeError(std::string_view why) const {
  return BadInput(
      "%s, column %s: cannot use its type, %s (%s); convert it, or list it "
      "under data.ignore",
      origin.file, Quoted(field.name()), Printable(field.type()->ToString()),
      why);
}

}  // namespace lockstep
