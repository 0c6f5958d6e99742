#include "common/data/features/kind_detection.h"

#include <algorithm>

#include "absl/status/status_macros.h"
#include "common/base/messages.h"
#include "common/data/batch/cell_errors.h"

namespace lockstep {
namespace {

// A survey keeps only this much of a word.
constexpr size_t kSurveyedWordBytes = 200;

template <typename List, typename Value>
void NoteDistinct(List& seen, Value value) {
  if (seen.size() < kSurveyedValues &&
      std::ranges::find(seen, value) == seen.end())
    *seen.Add() = value;
}

// Counts the numbers and the words, and returns the rows of the words.
std::vector<int> CountCells(const SurveyedCells& survey,
                            v1::ColumnEvidence& evidence) {
  std::vector<int> words;
  for (const int row : survey.rows) {
    const Cell& cell = survey.cells[row];
    if (cell.IsNumber()) {
      evidence.set_numbers(evidence.numbers() + 1);
      NoteDistinct(*evidence.mutable_distinct_numbers(), cell.number);
    } else if (cell.IsWord()) {
      if (evidence.words() == 0)
        evidence.set_first_word_place(survey.batch.Place(row, survey.column));
      evidence.set_words(evidence.words() + 1);
      NoteDistinct(*evidence.mutable_distinct_words(),
                   cell.text.substr(0, kSurveyedWordBytes));
      words.push_back(row);
    }
  }
  return words;
}

}  // namespace

bool SurveyType(ColumnType type, v1::ColumnEvidence& evidence) {
  if (type == ColumnType::kArray) evidence.set_arrays(true);
  return type != ColumnType::kArray && type != ColumnType::kNumber;
}

absl::Status SurveyCells(Batch& batch, int column, Rows rows,
                         v1::ColumnEvidence& evidence) {
  // A batch knows more than its file's schema: bytes may turn out to be images.
  const ColumnType type = batch.TypeOf(column);
  if (type == ColumnType::kArray) {
    evidence.set_arrays(true);
    return absl::OkStatus();
  }
  SurveyedCells survey = {batch, column, rows};
  std::vector<int> words;
  if (type == ColumnType::kTimestamp) {
    evidence.set_timestamps(true);
  } else {
    ABSL_ASSIGN_OR_RETURN(survey.cells, batch.Cells(column));
    words = CountCells(survey, evidence);
    survey.words = words;
  }
  for (const ColumnKind* kind : AllKinds())
    ABSL_RETURN_IF_ERROR(kind->Survey(survey, evidence));
  return absl::OkStatus();
}

void MergeEvidence(const v1::ColumnEvidence& later,
                   v1::ColumnEvidence& evidence) {
  evidence.set_arrays(evidence.arrays() || later.arrays());
  evidence.set_timestamps(evidence.timestamps() || later.timestamps());
  if (evidence.words() == 0)
    evidence.set_first_word_place(later.first_word_place());
  evidence.set_numbers(evidence.numbers() + later.numbers());
  evidence.set_words(evidence.words() + later.words());
  for (const double number : later.distinct_numbers())
    NoteDistinct(*evidence.mutable_distinct_numbers(), number);
  for (const std::string_view word : later.distinct_words())
    NoteDistinct(*evidence.mutable_distinct_words(), word);
  for (const ColumnKind* kind : AllKinds())
    kind->MergeEvidence(later, evidence);
}

bool KindDetector::NeedsSurvey(const std::string& column) const {
  return std::ranges::none_of(AllKinds(), [&](const ColumnKind* kind) {
    return kind->traits().takes_any_cell && lists_.Has(*kind, column);
  });
}

absl::StatusOr<v1::Feature> KindDetector::DetectFeature(
    const std::string& column, const v1::ColumnEvidence& evidence,
    std::vector<std::string>& notes) const {
  return Detect(column, {evidence, spec_, key_}, notes);
}

absl::StatusOr<v1::Feature> KindDetector::DetectSortKey(
    std::string_view key, const std::string& column,
    const v1::ColumnEvidence& evidence) const {
  std::vector<std::string> notes;
  ABSL_ASSIGN_OR_RETURN(
      v1::Feature feature,
      Detect(column, {.evidence = evidence, .spec = spec_, .is_sort_key = true},
             notes));
  const ColumnKind& kind = KindOf(feature);
  if (!kind.traits().ordered.empty()) return feature;
  return BadInput(
      "%s: the column %s holds %s, which have no order in "
      "time; name columns of numbers or dates",
      key, Quoted(column), kind.Contents(evidence));
}

absl::StatusOr<v1::Feature> KindDetector::Detect(
    const std::string& column, Detection detection,
    std::vector<std::string>& notes) const {
  const v1::ColumnEvidence& evidence = detection.evidence;
  for (const Detection::Reason reason :
       {Detection::kListed, Detection::kDeclared, Detection::kCells}) {
    if (detection.is_sort_key && reason != Detection::kCells) continue;
    for (const ColumnKind* kind : AllKinds()) {
      if (reason == Detection::kListed && !lists_.Has(*kind, column)) continue;
      if (!kind->Claims(evidence, reason)) continue;
      detection.reason = reason;
      v1::Feature feature;
      feature.set_column(column);
      ABSL_RETURN_IF_ERROR(kind->Configure(detection, feature, notes));
      return feature;
    }
  }
  // A column without words is always claimed.
  return NotANumberError(
      evidence.first_word_place(), evidence.distinct_words(0),
      absl::StrCat("name the column under ", key_, ".categorical"));
}

}  // namespace lockstep
