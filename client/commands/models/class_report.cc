#include "client/commands/models/class_report.h"

#include <algorithm>
#include <iostream>

#include "common/base/messages.h"

namespace lockstep::client {
namespace {

// With more classes than this a matrix is too wide to read, so only the most
// common mistakes are listed.
constexpr int kMostColumns = 20;
constexpr int kMostMistakes = 20;

// Whether each of several label columns, or classes, is a choice of its own.
bool HasSeveralChoices(const ModelOutput& output) {
  return output.form == ModelOutput::kMultiLabel ||
         (output.form != ModelOutput::kLikeliest &&
          output.target.labels.size() > 1);
}

// The name of each Outcome::label.
std::vector<std::string> ChoiceNames(const ModelOutput& output) {
  return output.form == ModelOutput::kMultiLabel ? output.Classes()
                                                 : output.Columns();
}

std::vector<std::string> CountCells(const std::string& name,
                                    const ClassCounts& counts) {
  return {name, NumberText(counts.precision()), NumberText(counts.recall()),
          NumberText(counts.f1()),
          Grouped(static_cast<int64_t>(counts.actual))};
}

// Returns each class's name and counts. An output with several binary labels
// has one entry for each label instead, which counts that label's positive
// class.
std::vector<std::pair<std::string, ClassCounts>> CountClasses(
    const ModelOutput& output, const OutputEvaluation& evaluation) {
  const bool several = HasSeveralChoices(output);
  const int64_t positive = output.meaning.positive;
  std::vector<std::pair<std::string, ClassCounts>> classes;
  for (const std::string& name :
       several ? ChoiceNames(output) : output.Classes())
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
             const OutputEvaluation& evaluation) {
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
                        const OutputEvaluation& evaluation) {
  std::vector<std::pair<OutputEvaluation::Outcome, int64_t>> mistakes(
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

void PrintClasses(const ModelOutput& output,
                  const OutputEvaluation& evaluation) {
  if (evaluation.confusion.empty()) return;
  const bool tags = output.form == ModelOutput::kTags;
  if (tags) {
    Table entities = {{"entity", "precision", "recall", "f1", "entities"}};
    for (size_t i = 0; i < evaluation.entities.size(); ++i) {
      entities.push_back(
          CountCells(output.meaning.tags.types()[i], evaluation.entities[i]));
    }
    std::cout << '\n';
    PrintTable(entities);
  }
  Table report = {{tags ? "tag" : "class", "precision", "recall", "f1",
                   tags ? "words" : "rows"}};
  for (const auto& [name, counts] : CountClasses(output, evaluation)) {
    // A language model has thousands that a small file never shows.
    if (output.label().has_class_count() &&
        counts.actual + counts.predicted == 0)
      continue;
    report.push_back(CountCells(name, counts));
  }
  std::cout << '\n';
  PrintTable(report);
  if (HasSeveralChoices(output)) return;
  const std::vector<std::string> names = output.Classes();
  std::cout << '\n';
  PrintTable(names.size() <= kMostColumns
                 ? Matrix(names, evaluation)
                 : CommonestMistakes(names, evaluation));
}

void AddClassesJson(const ModelOutput& output,
                    const OutputEvaluation& evaluation, Json& object) {
  if (evaluation.confusion.empty()) return;
  for (const auto& [name, counts] : CountClasses(output, evaluation)) {
    object["classes"].push_back(
        {{"class", name},
         {"precision", counts.precision()},
         {"recall", counts.recall()},
         {"f1", counts.f1()},
         {"rows", static_cast<int64_t>(counts.actual)}});
  }
  for (size_t i = 0; i < evaluation.entities.size(); ++i) {
    const ClassCounts& counts = evaluation.entities[i];
    object["entities"].push_back(
        {{"type", output.meaning.tags.types()[i]},
         {"precision", counts.precision()},
         {"recall", counts.recall()},
         {"f1", counts.f1()},
         {"entities", static_cast<int64_t>(counts.actual)}});
  }
  const std::vector<std::string> labels = ChoiceNames(output);
  std::vector<std::string> names = output.Classes();
  if (output.form == ModelOutput::kMultiLabel) names = {"0", "1"};
  // Soft labels that exclude each other have no one column.
  const bool by_column = labels.size() == 1 || HasSeveralChoices(output);
  for (const auto& [outcome, rows] : evaluation.confusion) {
    object["confusion"].push_back(
        {{"label", by_column ? Json(labels[outcome.label]) : Json()},
         {"actual", names[outcome.actual]},
         {"predicted", names[outcome.predicted]},
         {"rows", rows}});
  }
}

}  // namespace lockstep::client
