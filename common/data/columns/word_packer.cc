#include "common/data/columns/word_packer.h"

#include <algorithm>

#include "absl/status/status_macros.h"
#include "common/base/messages.h"
#include "common/data/batch/list_cells.h"
#include "common/data/cells/list_text.h"

namespace lockstep {

absl::StatusOr<std::vector<WordRow>> ReadWords(const Batch& batch, int column,
                                               Rows rows, bool labelled) {
  ListCells cells;
  ABSL_RETURN_IF_ERROR(cells.Read(batch, column));
  std::vector<WordRow> read(rows.size());
  for (size_t i = 0; i < rows.size(); ++i) {
    WordRow& row = read[i];
    const std::string_view written = Trim(cells.Text(rows[i]));
    if (labelled && !cells.IsList(rows[i]) && StartsListOfStrings(written) &&
        written.ends_with(']')) {
      return BadInput(
          "%s: %s looks like a list of words, but cannot be read as one; write "
          "it as JSON",
          batch.Place(rows[i], column), Quoted(written));
    }
    // The words of a list have quotes, so [1, 2] is running text.
    const bool unquoted =
        written.size() > 2 && written.find_first_of("'\"") == std::string::npos;
    if (!cells.IsList(rows[i]) || unquoted) {
      row.text = cells.Text(rows[i]);
      row.words =
          labelled ? SplitAtSpaces(row.text) : SplitAtPunctuation(row.text);
      continue;
    }
    for (const std::string_view word : cells.Items(rows[i])) {
      if (!row.words.empty()) row.text += ' ';
      row.words.push_back({row.text.size(), row.text.size() + word.size()});
      row.text += word;
    }
  }
  return read;
}

std::string CutWordsNote(const ColumnEncoding& column,
                         const v1::Unseen& unseen) {
  return absl::StrFormat(
      "column %s: the loss and the metrics leave out %s at the end of %s with "
      "more tokens than text.length, though `predict` tags every word; raise "
      "that, or split the texts into sentences",
      Quoted(column.text.columns(0)), Counted(unseen.count(), "word"),
      Counted(unseen.cut_rows(), "row"));
}

absl::Status WordPacker::Pack(const PackTarget& target,
                              const PackOptions& /*options*/,
                              const Interrupted& /*interrupted*/,
                              v1::Unseen& /*unseen*/) {
  if (!is_open_) {
    ABSL_ASSIGN_OR_RETURN(frame_, Open());
    is_open_ = true;
  }
  ABSL_ASSIGN_OR_RETURN(rows_, ReadWords(target.batch, target.column(),
                                         target.rows, target.labelled));
  for (size_t i = 0; i < rows_.size(); ++i) {
    WordRow& row = rows_[i];
    row.starts = {0};
    for (const auto& [begin, end] : row.words) {
      const size_t before = row.ids.size();
      AppendIds(std::string_view(row.text).substr(begin, end - begin), row.ids);
      // Every word needs a token for its tag, and must fit in a row.
      row.ids.resize(std::clamp(row.ids.size(), before + 1, before + room()),
                     frame_.unknown_id);
      row.starts.push_back(static_cast<int>(row.ids.size()));
    }
    Write(row, 0, target.At(i));
  }
  return absl::OkStatus();
}

int WordPacker::End(const WordRow& row, int first) const {
  const auto beyond =
      std::ranges::upper_bound(row.starts, row.starts[first] + room());
  return static_cast<int>(beyond - row.starts.begin()) - 1;
}

void WordPacker::Write(const WordRow& row, int first, float* packed) const {
  const int begin = row.starts[first];
  WriteIds(absl::MakeConstSpan(row.ids).subspan(
               begin, row.starts[End(row, first)] - begin),
           packed);
}

}  // namespace lockstep
