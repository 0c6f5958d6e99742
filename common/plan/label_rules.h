// What the first pass settles about each output's labels: their classes and the
// weights of those, or their shape and scaling. These depend on the network and
// the loss, which is why they are here and not in common/data.
#pragma once

#include <cstdint>
#include <utility>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "common/data/batch/placed_texts.h"
#include "common/data/features/label_fit.h"
#include "common/data/statistics/value_counts.h"
#include "common/job/outputs.h"
#include "proto/scan.pb.h"

namespace lockstep {

// What the survey finds of one output's labels in data.train. Only those that
// name classes have any.
class LabelCounts {
 public:
  LabelCounts(JobOutput output, LabelLists lists)
      : output_(std::move(output)), lists_(std::move(lists)) {}

  // Fails if there are more classes than the limit.
  absl::Status Merge(const v1::LabelSurvey& survey);
  // Call it after the last Merge(). It joins the spellings of each class, with
  // a note in the plan. Fails for a label that may be a missing value, and if
  // no row has a label.
  absl::Status Finish(bool merge_spellings, v1::Plan& plan);

  const JobOutput& output() const { return output_; }
  // After Finish(), it is empty if the cells turned out to have no lists.
  const LabelLists& lists() const { return lists_; }
  int64_t labelled_rows() const { return labelled_rows_; }
  // Those of each class. For tags it counts words.
  const ValueCounts& rows() const { return rows_; }
  // Those classes, from common to rare.
  std::vector<std::string> Names() const;
  // Whether there is one label, whose class changes from row to row far less
  // often than it would if the rows were shuffled.
  bool AreSorted() const;

 private:
  absl::Status FinishLists(v1::Plan& plan);

  JobOutput output_;
  LabelLists lists_;
  int64_t list_rows_ = 0;
  int64_t labelled_rows_ = 0;
  ValueCounts rows_;
  PlacedTexts doubtful_;
  int64_t changes_ = 0;
};

// Adds the labels to an encoding that has its inputs. `outputs` has an entry
// for each output, and `numbers` are the TableFit's.
absl::Status FitLabels(const v1::JobSpec& job,
                       absl::Span<const LabelCounts> outputs,
                       absl::Span<const LabelFit> numbers,
                       v1::Encoding& encoding);

// Settles each class's weight in the loss and, where there are two classes,
// which is the positive one.
absl::Status WeighClasses(absl::Span<const LabelCounts> outputs,
                          v1::Encoding& encoding);

}  // namespace lockstep
