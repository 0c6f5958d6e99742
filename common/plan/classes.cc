#include "common/plan/classes.h"

#include <algorithm>
#include <set>
#include <tuple>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "common/base/messages.h"
#include "common/data/batch/batch.h"
#include "common/data/cells/categories.h"
#include "common/data/cells/cell.h"
#include "common/data/paths/limits.h"
#include "common/model/architecture.h"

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
absl::Status CheckNoStrays(const std::string& column,
                           const std::vector<std::string>& labels) {
  const bool lone_none = labels.back() == "None" && labels.size() > 2 &&
                         CellSyntax().Parse(labels.end()[-2]).IsNumber();
  if (!lone_none && std::ranges::count(labels, column) == 0)
    return absl::OkStatus();
  return BadInput(
      "data.label: %s among the labels looks like %s, or list all classes "
      "under data.classes",
      Quoted(lone_none ? "None" : column),
      lone_none ? "a gap; list it under data.csv.missing"
                : "a repeated header; remove those rows");
}

// Returns whether the labels are the classes' indices.
absl::StatusOr<bool> CheckListedClasses(
    const v1::DataSpec& data, const std::vector<std::string>& labels) {
  const CellSyntax syntax = CellSyntax::Of(data.csv(), /*decimal_comma=*/false);
  const std::set<std::string_view> present(labels.begin(), labels.end());
  std::set<std::string_view> keys;
  bool all_words = true;
  for (const std::string& name : data.classes()) {
    // Only a typed column has NA, or 2.0 beside 2, among its labels.
    const bool as_written = present.contains(name);
    if (syntax.Parse(name).text.empty() && !as_written) {
      return BadInput(
          "data.classes: %s is read as a gap; list it under "
          "data.csv.not_missing too",
          Quoted(name));
    }
    if (!keys.insert(CategoryName(name, as_written)).second)
      return BadInput("data.classes: %s is listed twice", Quoted(name));
    all_words &= !syntax.Parse(name).IsPlainNumber();
  }
  if (all_words && AreIndices(labels, data.classes_size())) return true;
  v1::Categories listed;
  *listed.mutable_values() = data.classes();
  const CategoryIndex index(listed, kEncodingVersion);
  for (const std::string& label : labels) {
    if (index.Find(label)) continue;
    return BadInput(
        "data.classes: lacks the label %s; list every label that the data has: "
        "%s",
        Quoted(label), QuotedList(labels));
  }
  return false;
}

}  // namespace

absl::Status OrderClasses(const v1::JobSpec& job,
                          std::vector<std::string> labels, int64_t outputs,
                          v1::Label& label) {
  const bool binary = job.loss().has_binary_cross_entropy();
  const int64_t room = binary ? 2 : outputs;
  const std::string column = QuotedList(
      std::vector(job.data().label().begin(), job.data().label().end()));
  SortLabels(labels);
  if (labels.size() < 2) {
    return BadInput(
        "data.label: the column %s holds only %s, so there is nothing to tell "
        "apart; add rows of another class",
        column, QuotedList(labels));
  }
  if (job.data().classes().empty())
    ABSL_RETURN_IF_ERROR(CheckNoStrays(job.data().label(0), labels));
  if (!job.data().classes().empty()) {
    ABSL_ASSIGN_OR_RETURN(const bool numbered,
                          CheckListedClasses(job.data(), labels));
    if (numbered) label.set_numbered(true);
    labels.assign(job.data().classes().begin(), job.data().classes().end());
  } else if (room <= kMaxCategories && AreIndices(labels, room)) {
    labels.resize(room);
    for (int64_t i = 0; i < room; ++i) labels[i] = absl::StrCat(i);
  }

  const int64_t count = std::ssize(labels);
  if (count > room && job.data().label_size() > 1) {
    return BadInput(
        "data.label: several labels share their 2 classes, but the columns %s "
        "have %d between them (%s); spell them alike",
        column, count, QuotedList(labels));
  }
  if (count > room && binary) {
    return BadInput(
        "loss: binary_cross_entropy needs 2 classes, but the column %s has %d "
        "(%s); correct the labels, or use cross_entropy with %d outputs",
        column, count, QuotedList(labels), count);
  }
  if (count > room) {
    return BadInput(
        "model[%d]: has %d outputs, but the column %s has %d classes (%s); "
        "give this layer %d units",
        LastSizedLayer(job), outputs, column, count, QuotedList(labels), count);
  }
  for (int i = 0; i < job.metrics_size(); ++i) {
    if (job.metrics(i).has_auc() && count != 2) {
      return BadInput(
          "metrics[%d]: auc needs 2 classes, but there are %d; use accuracy", i,
          count);
    }
  }
  label.mutable_classes()->mutable_values()->Assign(labels.begin(),
                                                    labels.end());
  return absl::OkStatus();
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
