#include "common/plan/plan_rules.h"

#include <algorithm>
#include <string>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "common/base/messages.h"
#include "common/data/columns/kind_table.h"
#include "common/data/pieces/job_files.h"
#include "common/data/pieces/piece_reader.h"
#include "common/data/pieces/validation_split.h"
#include "common/data/spec/data_spec.h"
#include "common/data/spec/image_options.h"
#include "common/data/spec/input_specs.h"
#include "common/data/spec/vocabularies.h"
#include "common/data/storage/file_list.h"
#include "common/data/storage/image_listing.h"
#include "common/formats/model_file.h"
#include "common/job/training_rules.h"

namespace lockstep {
namespace {

// What to do about the column that takes the most bytes to describe.
std::string HowToShrink(const v1::DataSpec& data,
                        const v1::Encoding& encoding) {
  const std::vector<ColumnEncoding> columns = ColumnEncodings(encoding);
  const ColumnEncoding& largest =
      *std::ranges::max_element(columns, {}, [](const ColumnEncoding& column) {
        return column.feature.ByteSizeLong() + column.text.ByteSizeLong();
      });
  const std::string key = InputKey(data, largest.input);
  if (largest.index >= encoding.features_size())
    return "lower " + key + ".text.vocabulary";
  return absl::StrFormat(
      "raise data.min_category_rows, or list the largest, such as %s, under "
      "data.ignore",
      Quoted(largest.feature.column()));
}

absl::Status CheckHeaderSize(const v1::JobSpec& job, const v1::Plan& plan) {
  // Room for what the header does not have yet: the entries of as many tensors
  // as a model can have, and its metrics.
  constexpr int64_t kReserve = 2'000'000;
  v1::ModelInfo info = DescribeModel(job, plan, {});
  DetachVocabularies(*info.mutable_encoding());
  ABSL_ASSIGN_OR_RETURN(const Safetensors described,
                        EncodeModel(info, ModelGraph({1}), {}));
  const int64_t header = described.Serialize().size();
  const v1::Encoding& encoding = info.encoding();
  if (header > kMaxPortableHeaderBytes - kReserve) {
    return BadInput(
        "data: the model file would need %s bytes to describe the columns, and "
        "the safetensors format has room for %s; %s",
        Grouped(header), Grouped(kMaxPortableHeaderBytes - kReserve),
        HowToShrink(job.data(), encoding));
  }
  return absl::OkStatus();
}

// Above flowers/train/roses, the classes would be "train" and "test".
absl::Status NoteSplitFolders(const Storage& storage, const v1::DataFile& file,
                              v1::Plan& plan) {
  ABSL_ASSIGN_OR_RETURN(const auto listing, ListImages(storage, file));
  if (std::ranges::any_of(listing->images,
                          [](const ImageListing::Entry& image) {
                            return image.name.starts_with("train/") &&
                                   std::ranges::count(image.name, '/') > 1;
                          })) {
    plan.add_notes(
        absl::StrFormat("the subfolders of %s are its classes, and one is "
                        "called \"train\"; if that holds the "
                        "real classes, name it as data.train",
                        file.path()));
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status PlanFiles(const Storage& storage, const DataConfig& config,
                       v1::Plan& plan) {
  ABSL_ASSIGN_OR_RETURN(const JobFiles listed, ListJobFiles(storage, config));
  for (const DataSet set : kDataSets) {
    const std::vector<v1::DataFile>& files = listed.sets[set];
    MutablePlannedFiles(plan, set).mutable_files()->Add(files.begin(),
                                                        files.end());
  }
  for (const v1::TableSnapshot& table : config.spec.snapshots()) {
    plan.add_notes(absl::StrFormat("%s is read at version %d", table.folder(),
                                   table.version()));
  }
  for (const v1::DataFile& file : listed.sets[kTrainSet]) {
    if (file.has_images())
      ABSL_RETURN_IF_ERROR(NoteSplitFolders(storage, file, plan));
  }
  if (!listed.passed_over.empty())
    plan.add_notes(PassedOverNote(listed.passed_over));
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

absl::Status NoteBrokenImages(const v1::DataSpec& spec, DataSet set,
                              v1::Plan& plan) {
  const v1::DataFiles& files = PlannedFiles(plan, set);
  if (files.broken_rows() == 0) return absl::OkStatus();
  const std::vector<IndexedPiece> pieces = PiecesOf(files);
  const auto first = std::ranges::find_if(pieces, [](const IndexedPiece& each) {
    return each.piece->broken_rows() > 0;
  });
  const std::string note = absl::StrCat(
      AllDataPaths(spec)[set].key, ": ",
      BrokenImagesNote(
          files.broken_rows(),
          first == pieces.end() ? "" : first->piece->first_broken()));
  if (files.labelled_rows() + files.unlabelled_rows() == 0)
    return BadInput("%s. No row is left", note);
  plan.add_notes(note);
  return absl::OkStatus();
}

absl::Status CountSplit(const DataConfig& config, v1::Plan& plan) {
  const v1::DataSpec& spec = config.spec;
  const int64_t rows = plan.train().labelled_rows();
  if (rows == 0) return BadInput("data.train: %s has no rows", spec.train(0));
  plan.set_validation_rows(
      ValidationSplit(config, rows, plan.split()).validation_rows());
  plan.set_train_rows(rows - plan.validation_rows());
  if (spec.validation_split() == 0 || spec.has_window() ||
      (plan.train_rows() > 0 && plan.validation_rows() > 0))
    return absl::OkStatus();
  return BadInput(
      "data.validation_split: %g of %s leaves none for %s; change the share, "
      "or add rows",
      spec.validation_split(), Counted(rows, "row"),
      plan.train_rows() == 0 ? "training" : "validation");
}

absl::Status CountValidation(const DataConfig& config, v1::Plan& plan) {
  const int64_t rows = plan.validation().labelled_rows();
  if (!config.spec.validation().empty() && rows == 0) {
    const std::vector<std::string> labels = config.LabelColumns();
    return labels.empty()
               ? BadInput("data.validation: has no rows")
               : BadInput(
                     "data.validation: no row has a value in the label column "
                     "%s",
                     Quoted(labels[0]));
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
  return CheckHeaderSize(job, plan);
}

}  // namespace lockstep
