#include "common/model/classes.h"

#include <algorithm>
#include <set>
#include <tuple>

#include "absl/status/status_macros.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "common/data/cell.h"
#include "common/data/column_survey.h"
#include "common/model/architecture.h"
#include "common/text/messages.h"

namespace lockstep {
namespace {

// Numbers by value, then words by their bytes.
void Sort(std::vector<std::string>& labels) {
  std::ranges::sort(labels, {}, [](const std::string& label) {
    const Cell cell = CellSyntax().Parse(label);
    return std::tuple(!cell.IsNumber(), cell.IsNumber() ? cell.number : 0,
                      CategoryKey(label));
  });
}

absl::StatusOr<std::vector<std::string>> ListedClasses(
    const v1::DataSpec& data, const std::vector<std::string>& labels) {
  const std::vector<std::string> classes(data.classes().begin(),
                                         data.classes().end());
  std::set<std::string_view> keys;
  for (const std::string& name : classes) {
    if (name.empty() || !keys.insert(CategoryKey(name)).second)
      return BadInput("data.classes: %s is empty or listed twice",
                      Quoted(name));
  }
  for (const std::string& label : labels) {
    if (keys.contains(CategoryKey(label))) continue;
    return BadInput(
        "data.classes: lacks the label %s; list every label that the data has: "
        "%s",
        Quoted(label), QuotedList(labels));
  }
  return classes;
}

}  // namespace

absl::StatusOr<v1::Categories> OrderClasses(const v1::JobSpec& job,
                                            std::vector<std::string> labels,
                                            int64_t outputs) {
  const bool binary = job.loss().has_binary_cross_entropy();
  const int64_t room = binary ? 2 : outputs;
  const auto is_index = [&](const std::string& label) {
    int64_t index = 0;
    return absl::SimpleAtoi(label, &index) && index >= 0 && index < room &&
           absl::StrCat(index) == label;
  };
  const std::string column = Quoted(job.data().label(0));
  Sort(labels);
  if (labels.size() < 2) {
    return BadInput(
        "data.label: the column %s holds only %s, so there is nothing to tell "
        "apart; add rows of another class",
        column, QuotedList(labels));
  }
  if (!job.data().classes().empty()) {
    ABSL_ASSIGN_OR_RETURN(labels, ListedClasses(job.data(), labels));
  } else if (room <= kMaxCategories && std::ranges::all_of(labels, is_index)) {
    labels.resize(room);
    for (int64_t i = 0; i < room; ++i) labels[i] = absl::StrCat(i);
  }

  const int64_t count = std::ssize(labels);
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
    if (job.metrics(i).has_auc() && count != 2)
      return BadInput(
          "metrics[%d]: auc needs 2 classes, but there are %d; use accuracy", i,
          count);
  }
  v1::Categories classes;
  classes.mutable_values()->Add(labels.begin(), labels.end());
  return classes;
}

}  // namespace lockstep
