#include "common/plan/classes.h"

#include <algorithm>
#include <set>
#include <tuple>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "common/base/messages.h"
#include "common/data/batch/batch.h"
#include "common/data/cells/categories.h"
#include "common/data/cells/cell.h"
#include "common/data/cells/list_text.h"
#include "common/data/features/encoding_columns.h"
#include "common/data/paths/limits.h"
#include "common/job/job_rules.h"

namespace lockstep {
namespace {

// Numbers by value, then words by their bytes.
void SortLabels(std::vector<std::string>& labels) {
  std::ranges::sort(labels, {}, [](const std::string& label) {
    const Cell cell = CellSyntax().Parse(label);
    return std::tuple(!cell.IsNumber(), cell.IsNumber() ? cell.number : 0,
                      CategoryKey(label));
  });
}

bool AreIndices(const std::vector<std::string>& labels, int64_t count) {
  return std::ranges::all_of(labels, [&](const std::string& label) {
    int64_t index = 0;
    return absl::SimpleAtoi(label, &index) && index >= 0 && index < count &&
           absl::StrCat(index) == label;
  });
}

// Refuses what is surely no class among the sorted `labels`: the column's own
// name, or Python's None beside numbers.
absl::Status CheckNoStrays(const JobOutput& output,
                           const std::vector<std::string>& labels) {
  const std::string& column = output.spec.label(0);
  const bool lone_none = labels.back() == "None" && labels.size() > 2 &&
                         CellSyntax().Parse(labels.end()[-2]).IsNumber();
  if (!lone_none && std::ranges::count(labels, column) == 0)
    return absl::OkStatus();
  return BadInput(
      "%s: %s among the labels looks like %s, or list all classes "
      "under %s",
      output.Key("label"), Quoted(lone_none ? "None" : column),
      lone_none ? "a gap; list it under data.csv.missing"
                : "a repeated header; remove those rows",
      output.Key("classes"));
}

// Returns whether the labels are the classes' indices.
absl::StatusOr<bool> CheckListedClasses(
    const JobOutput& output, const v1::CsvOptions& csv,
    const std::vector<std::string>& labels) {
  const v1::Output& spec = output.spec;
  const std::string key = output.Key("classes");
  const CellSyntax syntax = CellSyntax::Of(csv, /*decimal_comma=*/false);
  const std::set<std::string_view> present(labels.begin(), labels.end());
  std::set<std::string_view> keys;
  bool all_words = true;
  for (const std::string& name : spec.classes()) {
    // Only a typed column has NA, or 2.0 beside 2, among its labels.
    const bool as_written = present.contains(name);
    if (syntax.Parse(name).text.empty() && !as_written) {
      return BadInput(
          "%s: %s is read as a gap; list it under "
          "data.csv.not_missing too",
          key, Quoted(name));
    }
    if (!keys.insert(CategoryName(name, as_written)).second)
      return BadInput("%s: %s is listed twice", key, Quoted(name));
    all_words &= !syntax.Parse(name).IsPlainNumber();
  }
  if (all_words && AreIndices(labels, spec.classes_size())) return true;
  v1::Categories listed;
  *listed.mutable_values() = spec.classes();
  const CategoryIndex index(listed, kEncodingVersion);
  for (const std::string& label : labels) {
    if (index.Find(label)) continue;
    return BadInput(
        "%s: lacks the label %s; list every label that the data has: "
        "%s",
        key, Quoted(label), QuotedList(labels));
  }
  return false;
}

// What to say of labels such as 0.3, which are no classes.
std::string_view SoftLabelsHint(const std::vector<std::string>& labels) {
  const bool probabilities =
      std::ranges::all_of(labels, [](const std::string& label) {
        const double number = CellSyntax().Parse(label).number;
        return number >= 0 && number <= 1;
      });
  return probabilities ? "; if they are probabilities, use the loss "
                         "{binary_cross_entropy: {soft_labels: true}}"
                       : "";
}

absl::Status CheckListClassCount(const JobOutput& output,
                                 const std::vector<std::string>& classes,
                                 int64_t logits, std::string_view layer) {
  const int64_t count = std::ssize(classes);
  if (count == logits) return absl::OkStatus();
  return BadInput(
      "%s: has %s, but the column %s has %d classes (%s); give this layer %d "
      "units%s",
      layer, Counted(logits, "output"), Quoted(output.spec.label(0)), count,
      QuotedList(classes), count,
      count < logits ? ", or list all classes under " + output.Key("classes")
                     : "");
}

absl::Status CheckClassCount(const JobOutput& output,
                             const std::vector<std::string>& classes,
                             int64_t room, std::string_view layer) {
  const v1::Output& spec = output.spec;
  const std::string column =
      QuotedList(std::vector(spec.label().begin(), spec.label().end()));
  const int64_t count = std::ssize(classes);
  if (count > room && spec.label_size() > 1) {
    return BadInput(
        "%s: several labels share their 2 classes, but the columns %s have %d "
        "between them (%s); spell them alike%s",
        output.Key("label"), column, count, QuotedList(classes),
        SoftLabelsHint(classes));
  }
  if (const std::string joined = count > room ? FindJoinedLabels(classes) : "";
      !joined.empty()) {
    return BadInput(
        "%s: the column %s has %d different values, too many for the model's "
        "%d classes, and %s looks like several labels; if so, use "
        "binary_cross_entropy with a unit for each class, and name any other "
        "separator than a comma as %s",
        output.Key("loss"), column, count, room, Quoted(joined),
        output.Key("label_separator"));
  }
  if (count > room && !PicksOneClass(spec.loss())) {
    return BadInput(
        "%s: %s needs 2 classes, but the column %s has %d (%s); correct the "
        "labels, or use cross_entropy with %d outputs%s",
        output.Key("loss"), CaseName(spec.loss()), column, count,
        QuotedList(classes), count, SoftLabelsHint(classes));
  }
  if (count > room) {
    return BadInput(
        "%s: has %d outputs, but the column %s has %d classes (%s); give this "
        "layer %d units%s",
        layer, room, column, count, QuotedList(classes), count,
        SoftLabelsHint(classes));
  }
  for (int i = 0; i < spec.metrics_size(); ++i) {
    if (spec.metrics(i).has_auc() && count != 2) {
      return BadInput(
          "%s[%d]: auc needs 2 classes, but there are %d; use accuracy",
          output.Key("metrics"), i, count);
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status OrderClasses(const JobOutput& output, const v1::CsvOptions& csv,
                          std::vector<std::string> labels, int64_t logits,
                          std::string_view layer, v1::Label& label) {
  const v1::Output& spec = output.spec;
  const int64_t room =
      PicksOneClass(spec.loss()) || label.multiple() ? logits : 2;
  SortLabels(labels);
  if (labels.size() < 2) {
    return BadInput(
        "%s: the column %s holds only %s, so there is nothing to tell apart; "
        "add rows of another class",
        output.Key("label"),
        QuotedList(std::vector(spec.label().begin(), spec.label().end())),
        QuotedList(labels));
  }
  if (spec.classes().empty())
    ABSL_RETURN_IF_ERROR(CheckNoStrays(output, labels));
  if (!spec.classes().empty()) {
    ABSL_ASSIGN_OR_RETURN(const bool numbered,
                          CheckListedClasses(output, csv, labels));
    if (numbered) label.set_numbered(true);
    labels.assign(spec.classes().begin(), spec.classes().end());
  } else if (room <= kMaxCategories && AreIndices(labels, room)) {
    labels.resize(room);
    for (int64_t i = 0; i < room; ++i) labels[i] = absl::StrCat(i);
  }
  ABSL_RETURN_IF_ERROR(HasLists(label)
                           ? CheckListClassCount(output, labels, room, layer)
                           : CheckClassCount(output, labels, room, layer));
  label.mutable_classes()->mutable_values()->Assign(labels.begin(),
                                                    labels.end());
  return absl::OkStatus();
}

std::string FindJoinedLabels(const std::vector<std::string>& labels) {
  const std::set<std::string_view> known(labels.begin(), labels.end());
  for (const std::string& label : labels) {
    const std::vector<std::string_view> parts =
        absl::StrSplit(label, absl::ByAnyChar(",;|"));
    if (parts.size() < 2) continue;
    if (ParseListText(label) ||
        std::ranges::all_of(parts, [&](std::string_view part) {
          return known.contains(Trim(part));
        }))
      return label;
  }
  return "";
}

bool IsUsualPositive(std::string_view name, std::string_view other) {
  constexpr std::pair<std::string_view, std::string_view> kPairs[] = {
      {"0", "1"},     {"-1", "1"},   {"-1", "+1"},
      {"no", "yes"},  {"n", "y"},    {"false", "true"},
      {"f", "t"},     {"off", "on"}, {"negative", "positive"},
      {"neg", "pos"}, {"-", "+"}};
  return std::ranges::any_of(kPairs, [&](const auto& pair) {
    return absl::EqualsIgnoreCase(CategoryKey(other), pair.first) &&
           absl::EqualsIgnoreCase(CategoryKey(name), pair.second);
  });
}

}  // namespace lockstep
