#include "common/data/features/label_lists.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "common/base/messages.h"
#include "common/data/cells/boolean_parser.h"
#include "common/data/cells/canonical_text.h"
#include "common/data/cells/list_text.h"

namespace lockstep {
namespace {

// What Hugging Face's data sets have for a word without a tag.
constexpr std::string_view kNoTag = "-100";

class LabelListReader {
 public:
  LabelListReader(const Batch& batch, int column, const LabelSource& source,
                  Labels& all)
      : batch_(batch),
        column_(column),
        source_(source),
        typed_(batch.IsTyped(column)),
        arrays_(batch.TypeOf(column) == ColumnType::kArray),
        cells_(all.lists.emplace_back()),
        respelled_(all.indices),
        labels_(all.outputs.back()),
        values_(labels_.columns.emplace_back()) {
    values_.column = column;
  }

  absl::Status Read() {
    ABSL_RETURN_IF_ERROR(cells_.Read(batch_, column_));
    for (int row = 0; row < batch_.rows(); ++row) {
      if (!cells_.IsList(row) && IsMissing(row)) continue;
      ABSL_ASSIGN_OR_RETURN(const std::vector<std::string_view> items,
                            ItemsOf(row));
      if (source_.lists.has_tags()) {
        AddTags(items);
      } else {
        ABSL_RETURN_IF_ERROR(AddClasses(row, items));
      }
      labels_.rows.push_back(row);
      values_.ends.push_back(values_.names.size());
      if (cells_.IsList(row) || items.size() != 1) ++values_.list_rows;
    }
    return absl::OkStatus();
  }

 private:
  bool IsMissing(int row) {
    const Cell cell = batch_.syntax().Parse(cells_.Text(row));
    const std::string_view word = cell.missing_word;
    if (!cell.text.empty() || (typed_ && !word.empty())) return false;
    if (!MayBeClass(word)) return true;
    labels_.doubtful.Note(word, [&] { return batch_.Place(row, column_); });
    return !(source_.classes && source_.classes->FindExactly(word));
  }

  absl::StatusOr<std::vector<std::string_view>> ItemsOf(int row) const {
    using Items = std::vector<std::string_view>;
    if (cells_.IsList(row))
      return Items(cells_.Items(row).begin(), cells_.Items(row).end());
    std::string_view text = Trim(cells_.Text(row));
    if (StartsListOfStrings(text)) {
      return BadInput(
          "%s: %s starts as a list, but cannot be read as one; close each "
          "quote and the bracket",
          batch_.Place(row, column_), Quoted(text));
    }
    std::string_view separator = source_.lists.separator;
    const bool by_commas = separator.empty() || separator == ",";
    // Python's tuples and sets, and the arrays of PostgreSQL.
    if (by_commas && text.size() > 1 &&
        text.find_first_of("(){}", 1) == text.size() - 1 &&
        (text[0] == '(' || text[0] == '{')) {
      text = respelled_.emplace_back(
          absl::StrCat("[", text.substr(1, text.size() - 2), "]"));
      if (auto listed = ParseListText(text)) {
        Items items;
        for (std::string& item : *listed)
          items.emplace_back(respelled_.emplace_back(std::move(item)));
        return items;
      }
    }
    if (by_commas && IsInBrackets(text)) {
      text = text.substr(1, text.size() - 2);
      separator = ",";
    }
    if (separator.empty() && !source_.lists.has_tags()) separator = ",";
    if (Trim(separator).empty() && separator != "\t") {
      return Items(
          absl::StrSplit(text, absl::ByAsciiWhitespace(), absl::SkipEmpty()));
    }
    return Items(absl::StrSplit(text, separator));
  }

  // Spelled as a cell of its own would be. Empty if it stands for no class.
  std::string_view NameOf(std::string_view item) {
    item = WithoutZeroFraction(Trim(item));
    if (std::ranges::count(batch_.syntax().more_missing, item) > 0) return "";
    std::optional<std::string> composed = ComposedText(item);
    return composed ? respelled_.emplace_back(*std::move(composed)) : item;
  }

  void AddTags(absl::Span<const std::string_view> items) {
    for (const std::string_view item : items) {
      const std::string_view name = NameOf(item);
      values_.names.push_back(name == kNoTag ? "" : name);
    }
  }

  absl::Status AddClasses(int row, absl::Span<const std::string_view> items) {
    seen_.clear();
    for (const std::string_view item : items) {
      const std::string_view name = NameOf(item);
      if (name.empty()) continue;
      const bool is_new = seen_.insert(name).second;
      const bool is_flag =
          name == "0" || name == "1" || ParseBoolean(name).has_value();
      const bool is_share = arrays_ && name.find('.') != std::string_view::npos;
      if (is_share || (is_flag && !is_new)) {
        return BadInput(
            "%s: has %s%s, so it is no list of classes; if it has a value from "
            "0 to 1 for each class, set the loss's soft_labels: true",
            batch_.Place(row, column_), Quoted(name), is_share ? "" : " twice");
      }
      if (is_new) values_.names.push_back(name);
    }
    return absl::OkStatus();
  }

  const Batch& batch_;
  const int column_;
  const LabelSource& source_;
  const bool typed_;
  const bool arrays_;
  ListCells& cells_;
  std::list<std::string>& respelled_;
  OutputLabels& labels_;
  LabelValues& values_;
  absl::flat_hash_set<std::string_view> seen_;  // In one cell.
};

}  // namespace

absl::Status ReadLabelLists(const Batch& batch, int column,
                            const LabelSource& source, Labels& all) {
  return LabelListReader(batch, column, source, all).Read();
}

}  // namespace lockstep
