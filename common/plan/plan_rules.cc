#include "common/plan/plan_rules.h"

#include <algorithm>
#include <string>
#include <vector>

#include "absl/status/status_macros.h"
#include "common/base/messages.h"
#include "common/data/pieces/job_files.h"
#include "common/data/pieces/piece_reader.h"
#include "common/data/pieces/validation_split.h"
#include "common/data/spec/data_spec.h"
#include "common/formats/model_file.h"
#include "common/job/data_needs.h"
#include "common/job/training_rules.h"
#include "common/model/objective.h"

namespace lockstep {
namespace {

absl::Status CheckFileSizes(const v1::JobSpec& job, const v1::Plan& plan) {
  // Room for what the header does not have yet: the entries of as many tensors
  // as a model can have, and its metrics.
  constexpr int64_t kReserve = 2'000'000;
  ABSL_ASSIGN_OR_RETURN(
      const Safetensors described,
      ModelContents(DescribeModel(job, plan, {}), ModelGraph({1}), {}));
  const int64_t header = described.Serialize().size();
  const v1::Encoding& encoding = plan.encoding();
  if (header > kMaxPortableHeaderBytes - kReserve) {
    const auto largest = std::ranges::max_element(encoding.features(), {},
                                                  &v1::Feature::ByteSizeLong);
    const bool words = largest == encoding.features().end() ||
                       largest->ByteSizeLong() < encoding.text().ByteSizeLong();
    return BadInput(
        "data: the model file would need %s bytes to describe the columns, and "
        "the safetensors format has room for %s; %s",
        Grouped(header), Grouped(kMaxPortableHeaderBytes - kReserve),
        words ? "lower data.text.vocabulary"
              : absl::StrFormat("raise data.min_category_rows, or list the "
                                "largest, such as %s, under data.ignore",
                                Quoted(largest->column())));
  }
  const int64_t copies =
      1 + OptimizerOf(job).slots + (job.has_early_stopping() ? 1 : 0);
  const int64_t checkpoint = copies * plan.weight_count() * sizeof(float) +
                             encoding.text().encoder().bytes() + 2 * header;
  if (checkpoint <= kMaxModelBytes - kReserve) return absl::OkStatus();
  return BadInput(
      "model: a checkpoint with its encoder would take %s bytes, and the limit "
      "is %s; make the layers smaller",
      Grouped(checkpoint), Grouped(kMaxModelBytes - kReserve));
}

}  // namespace

absl::Status PlanFiles(const Storage& storage, const v1::DataSpec& spec,
                       v1::Plan& plan) {
  ABSL_ASSIGN_OR_RETURN(const JobFiles listed, ListJobFiles(storage, spec));
  for (const DataSet set : kDataSets) {
    const std::vector<v1::DataFile>& files = listed.sets[set];
    MutablePlannedFiles(plan, set).mutable_files()->Add(files.begin(),
                                                        files.end());
  }
  const std::vector<std::string>& others = listed.passed_over;
  if (others.empty()) return absl::OkStatus();
  plan.add_notes(absl::StrFormat(
      "%s not read, for lack of a CSV or Parquet ending: %s%s",
      others.size() == 1 ? "1 file is" : Grouped(others.size()) + " files are",
      others[0], others.size() == 1 ? "" : ", ..."));
  return absl::OkStatus();
}

absl::Status CheckOutlines(const v1::DataSpec& spec, const v1::Plan& plan) {
  const auto lists = AllDataPaths(spec);
  for (const DataSet set : kDataSets) {
    const v1::DataFiles& files = PlannedFiles(plan, set);
    if (PiecesOf(files).empty() && !lists[set].paths.empty()) {
      return BadInput("%s: %s has no rows", lists[set].key,
                      lists[set].paths[0]);
    }
    if (!IsLabelSet(set) || !spec.has_labels_from()) continue;
    const DataSet labelled = set == kTrainLabelSet ? kTrainSet : kValidationSet;
    ABSL_RETURN_IF_ERROR(CheckEqualRows(PlannedFiles(plan, labelled),
                                        lists[labelled].key, files,
                                        lists[set].key));
  }
  return absl::OkStatus();
}

void RecordColumns(const TableFile& first, v1::Encoding& encoding) {
  const std::vector<std::string> header = first.RenamedHeader();
  encoding.mutable_columns()->Assign(first.columns().begin(),
                                     first.columns().end());
  encoding.mutable_header()->Assign(header.begin(), header.end());
  encoding.clear_partition_columns();
  if (first.partition_columns() > 0)
    encoding.set_partition_columns(first.partition_columns());
}

absl::Status CountSplit(const v1::JobSpec& job, v1::Plan& plan) {
  const int64_t rows = plan.train().labelled_rows();
  if (rows == 0) {
    return BadInput("data.train: no row has a value in the label column %s",
                    Quoted(job.data().label(0)));
  }
  plan.set_validation_rows(
      ValidationSplit(DataConfigOf(job), rows).validation_rows());
  plan.set_train_rows(rows - plan.validation_rows());
  if (job.data().validation_split() == 0 || job.data().has_window() ||
      (plan.train_rows() > 0 && plan.validation_rows() > 0))
    return absl::OkStatus();
  return BadInput(
      "data.validation_split: %g of %s leaves none for %s; change the share, "
      "or add rows",
      job.data().validation_split(), Counted(rows, "row"),
      plan.train_rows() == 0 ? "training" : "validation");
}

absl::Status CountValidation(const v1::DataSpec& spec, v1::Plan& plan) {
  const int64_t rows = plan.validation().labelled_rows();
  if (!spec.validation().empty() && rows == 0) {
    return BadInput(
        "data.validation: no row has a value in the label column %s",
        Quoted(spec.label(0)));
  }
  plan.set_validation_rows(plan.validation_rows() + rows);
  return absl::OkStatus();
}

void NoteTotalRows(v1::Plan& plan) {
  std::vector<std::string_view> paths;
  for (const DataSet set : kDataSets) {
    for (const v1::DataFile& file : PlannedFiles(plan, set).files()) {
      if (file.csv().total_row()) paths.push_back(file.path());
    }
  }
  if (paths.empty()) return;
  plan.add_notes(absl::StrFormat(
      "the last row of %s%s holds totals, and is left out; set "
      "data.csv.total_row: false if it is data",
      paths[0],
      paths.size() > 1 ? " and of " + Counted(paths.size() - 1, "other file")
                       : ""));
}

absl::Status CheckPlan(const v1::JobSpec& job, const v1::Plan& plan) {
  ABSL_RETURN_IF_ERROR(CheckScheduleLength(job, plan));
  return CheckFileSizes(job, plan);
}

}  // namespace lockstep
