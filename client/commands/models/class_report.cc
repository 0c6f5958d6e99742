#include "client/commands/models/class_report.h"

#include <algorithm>
#include <iostream>

#include "common/base/messages.h"
#include "common/job/training_rules.h"

namespace lockstep::client {
namespace {

// With more classes than this a matrix is too wide to read, so only the most
// common mistakes are listed.
constexpr int kMostColumns = 20;
constexpr int kMostMistakes = 20;

// Returns each class's name and counts. A model with several binary labels has
// one entry for each label instead, which counts that label's positive class.
std::vector<std::pair<std::string, ClassCounts>> CountClasses(
    const v1::Encoding& encoding, const Evaluation& evaluation) {
  const bool several = !encoding.more_labels().empty();
  const int positive = PositiveIndex(encoding.label());
  std::vector<std::pair<std::string, ClassCounts>> classes;
  for (const std::string& name :
       several ? LabelColumns(encoding) : Names(encoding.label().classes()))
    classes.emplace_back(name, ClassCounts());
  for (const auto& [outcome, rows] : evaluation.confusion) {
    const auto of = [&](int index) -> ClassCounts& {
      return classes[several ? outcome.label : index].second;
    };
    if (!several || outcome.actual == positive)
      of(outcome.actual).actual += rows;
    if (!several || outcome.predicted == positive)
      of(outcome.predicted).predicted += rows;
    if ((!several || outcome.actual == positive) &&
        outcome.actual == outcome.predicted)
      of(outcome.actual).hits += rows;
  }
  return classes;
}

Table Matrix(const std::vector<std::string>& names,
             const Evaluation& evaluation) {
  Table table = {{"actual \\ predicted"}};
  for (const std::string& name : names) {
    table[0].push_back(name);
    table.emplace_back(names.size() + 1, "0")[0] = name;
  }
  for (const auto& [outcome, rows] : evaluation.confusion)
    table[outcome.actual + 1][outcome.predicted + 1] = Grouped(rows);
  return table;
}

Table CommonestMistakes(const std::vector<std::string>& names,
                        const Evaluation& evaluation) {
  std::vector<std::pair<Evaluation::Outcome, int64_t>> mistakes(
      evaluation.confusion.begin(), evaluation.confusion.end());
  std::erase_if(mistakes, [](const auto& each) {
    return each.first.actual == each.first.predicted;
  });
  std::ranges::stable_sort(mistakes, std::greater(),
                           [](const auto& each) { return each.second; });
  mistakes.resize(std::min<size_t>(mistakes.size(), kMostMistakes));
  Table table = {{"actual", "most often taken for", "rows"}};
  for (const auto& [outcome, rows] : mistakes) {
    table.push_back(
        {names[outcome.actual], names[outcome.predicted], Grouped(rows)});
  }
  return table;
}

}  // namespace

void PrintClasses(const v1::Encoding& encoding, const Evaluation& evaluation) {
  if (!encoding.label().has_classes()) return;
  Table report = {{"class", "precision", "recall", "f1", "rows"}};
  for (const auto& [name, counts] : CountClasses(encoding, evaluation)) {
    report.push_back({name, NumberText(counts.precision()),
                      NumberText(counts.recall()), NumberText(counts.f1()),
                      Grouped(static_cast<int64_t>(counts.actual))});
  }
  std::cout << '\n';
  PrintTable(report);
  if (!encoding.more_labels().empty()) return;
  const std::vector<std::string> names = Names(encoding.label().classes());
  std::cout << '\n';
  PrintTable(names.size() <= kMostColumns
                 ? Matrix(names, evaluation)
                 : CommonestMistakes(names, evaluation));
}

void AddClassesJson(const v1::Encoding& encoding, const Evaluation& evaluation,
                    Json& object) {
  if (!encoding.label().has_classes()) return;
  for (const auto& [name, counts] : CountClasses(encoding, evaluation)) {
    object["classes"].push_back(
        {{"class", name},
         {"precision", counts.precision()},
         {"recall", counts.recall()},
         {"f1", counts.f1()},
         {"rows", static_cast<int64_t>(counts.actual)}});
  }
  const std::vector<std::string> labels = LabelColumns(encoding);
  const auto& names = encoding.label().classes().values();
  for (const auto& [outcome, rows] : evaluation.confusion) {
    object["confusion"].push_back({{"label", labels[outcome.label]},
                                   {"actual", names[outcome.actual]},
                                   {"predicted", names[outcome.predicted]},
                                   {"rows", rows}});
  }
}

}  // namespace lockstep::client
