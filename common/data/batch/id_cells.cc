#include "common/data/batch/id_cells.h"

#include <algorithm>
#include <cmath>
#include <memory>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "arrow/array.h"
#include "arrow/record_batch.h"
#include "arrow/type_traits.h"
#include "common/base/messages.h"
#include "common/data/batch/list_cells.h"
#include "common/data/cells/canonical_text.h"
#include "common/data/cells/list_text.h"

namespace lockstep {
namespace {

absl::Status InexactIdError(std::string_view text) {
  return BadInput(
      "the id %s is stored as a float, which cannot tell it from its "
      "neighbours; write the column as integers or strings",
      text);
}

// Whether the text is how a tool writes a float that may have lost digits:
// 1.23457E+17, Java's 1.2345678E7, or 9007199254740992.0. A hexadecimal id has
// neither a plus sign nor a point.
bool IsRoundedFloat(std::string_view text) {
  const bool has_exponent =
      text.find_first_of("eE") != std::string_view::npos &&
      text.find_first_of("+.") != std::string_view::npos;
  double number = 0;
  return (has_exponent || WithoutZeroFraction(text).size() < text.size()) &&
         absl::SimpleAtod(text, &number) &&
         (has_exponent || std::abs(number) >= 0x1p53);
}

}  // namespace

absl::Status IdCells::Read(const Batch& batch, int column,
                           std::string_view separator) {
  const std::shared_ptr<arrow::Array> stored = batch.values()->column(column);
  const std::string& name = batch.values()->column_name(column);
  const CellItems items = CellItems::Of(stored);
  are_lists_ = stored_as_lists_ = items.are_lists;
  written_as_text_ = !are_lists_ && !batch.IsTyped(column) &&
                     arrow::is_base_binary_like(stored->type_id());
  // It has no missing_numbers, since those match all that rounds to them.
  syntax_ = {.decimal_comma = batch.syntax().decimal_comma && separator.empty(),
             .more_missing = batch.syntax().more_missing,
             .not_missing = batch.syntax().not_missing};
  if (are_lists_ || batch.IsTyped(column))
    syntax_.declared[name] = Declared::kString;
  items_.emplace(arrow::RecordBatch::Make(
                     arrow::schema({arrow::field(name, items.all->type())}),
                     items.all->length(), {items.all}),
                 batch.file(), /*first_row=*/1, syntax_);
  ABSL_ASSIGN_OR_RETURN(cells_, items_->Cells(0));

  const double inexact = items_->LeastInexact(0);
  ids_.clear();
  listed_.clear();
  starts_.assign(batch.rows() + 1, 0);
  for (int64_t row = 0; row < batch.rows(); ++row) {
    for (int64_t at = items.starts[row];
         at < items.starts[row + 1] && stored->IsValid(row); ++at) {
      const Cell& cell = cells_[at];
      const absl::Status added = std::abs(cell.number) >= inexact
                                     ? InexactIdError(cell.text)
                                     : AddCell(cell.text, separator);
      if (!added.ok())
        return BadInput("%s: %s", batch.Place(row, column), added.message());
    }
    starts_[row + 1] = ids_.size();
  }
  return absl::OkStatus();
}

absl::Status IdCells::Add(std::string_view text) {
  if (written_as_text_ && IsRoundedFloat(text)) return InexactIdError(text);
  const std::string_view id = WithoutZeroFraction(text);
  if (!id.empty() && std::ranges::count(syntax_.more_missing, id) == 0)
    ids_.push_back(id);
  return absl::OkStatus();
}

absl::Status IdCells::AddCell(std::string_view text,
                              std::string_view separator) {
  if (!stored_as_lists_) {
    if (auto items = ParseListText(text)) {
      are_lists_ = true;
      for (std::string& item : *items) {
        listed_.push_back(ComposedText(item).value_or(std::move(item)));
        ABSL_RETURN_IF_ERROR(Add(Trim(listed_.back())));
      }
      return absl::OkStatus();
    }
    if (StartsListOfStrings(text)) {
      return BadInput(
          "%s starts as a list, but cannot be read as one; join its ids with a "
          "sign such as |, and give that as the separator",
          Quoted(text));
    }
  }
  if (separator.empty()) {
    if (stored_as_lists_ || !IsInBrackets(text) ||
        !absl::StrContains(text, ", "))
      return Add(text);
    return BadInput(
        "%s may be a list or one id; set the separator to \",\" if it is a "
        "list, and otherwise to a sign that no id has",
        Quoted(text));
  }
  if (Trim(separator) == "," && IsInBrackets(text))
    text = text.substr(1, text.size() - 2);
  for (const std::string_view part : absl::StrSplit(text, separator))
    ABSL_RETURN_IF_ERROR(Add(Trim(part)));
  return absl::OkStatus();
}

}  // namespace lockstep
