// Decides what kind of column each one is. Workers survey the cells and report
// a v1::ColumnEvidence; the leader merges those, and offers the column to the
// kinds of columns/kind_table.h.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "common/data/batch/batch.h"
#include "common/data/columns/kind_table.h"
#include "proto/scan.pb.h"

namespace lockstep {

// Notes what a file's schema says of a column. Returns whether its cells must
// be surveyed as well.
bool SurveyType(ColumnType type, v1::ColumnEvidence& evidence);
absl::Status SurveyCells(Batch& batch, int column, Rows rows,
                         v1::ColumnEvidence& evidence);

// `later` is about the rows after those of `evidence`.
void MergeEvidence(const v1::ColumnEvidence& later,
                   v1::ColumnEvidence& evidence);

// Detects the columns of one input. The spec and the input must outlive it.
class KindDetector {
 public:
  KindDetector(const v1::DataSpec& spec, const InputConfig& input)
      : spec_(spec), key_(input.key), lists_(input.spec) {}

  // False if the job's word settles the column, whatever its cells hold.
  bool NeedsSurvey(const std::string& column) const;

  // A feature with its kind, and nothing fitted. The job's lists decide first,
  // then the file's schema, and then the cells. A column that no kind claims,
  // such as numbers with a few words among them, is an error. Adds what the
  // user should know to `notes`.
  absl::StatusOr<v1::Feature> DetectFeature(
      const std::string& column, const v1::ColumnEvidence& evidence,
      std::vector<std::string>& notes) const;

  // The same for a column that the job's `key` sorts by, from its cells alone.
  // Fails for a kind that has no order.
  absl::StatusOr<v1::Feature> DetectSortKey(
      std::string_view key, const std::string& column,
      const v1::ColumnEvidence& evidence) const;

 private:
  absl::StatusOr<v1::Feature> Detect(const std::string& column,
                                     Detection detection,
                                     std::vector<std::string>& notes) const;

  const v1::DataSpec& spec_;
  const std::string_view key_;
  const KindLists lists_;
};

}  // namespace lockstep
