#include "common/data/scan/task_context.h"

#include <algorithm>

#include "absl/status/status_macros.h"
#include "common/base/messages.h"

namespace lockstep {

TaskContext::TaskContext(const Storage& storage, const DataConfig& config,
                         const v1::ScanTask& task,
                         const Interrupted& interrupted, v1::ScanResult& result)
    : storage_(storage),
      config_(config),
      task_(task),
      interrupted_(interrupted),
      result_(result),
      reader_(storage, config, task.files(), task.labels(),
              task.label_offset()),
      split_(config, task.labelled_rows(), task.split()),
      next_labelled_(task.labelled_before()) {
  if (!task.has_try_encoding()) reader_.SpareImages();
  *result.mutable_files() = task.files();
  for (v1::DataFile& file : *result.mutable_files()->mutable_files()) {
    for (v1::Piece& piece : *file.mutable_pieces()) pieces_.push_back(&piece);
  }
}

absl::StatusOr<const TableFile*> TaskContext::OpenChecked(int piece) {
  ABSL_ASSIGN_OR_RETURN(const TableFile* const file, reader_.FileOf(piece));
  if (const std::vector<std::string> header = file->RenamedHeader();
      std::ranges::is_permutation(header, task_.header()) &&
      !std::ranges::equal(header, task_.header())) {
    return BadInput(
        "%s has its columns in another order than the first file, and "
        "data.csv.columns names them by place; remove that key, or reorder "
        "them",
        file->path());
  }
  // With an extra column, the order of the files would decide whether it
  // becomes a feature.
  const auto& names = task_.survey().known_columns();
  if (names.empty()) return file;
  ColumnNames known(std::vector(names.begin(), names.end()));
  known.Reserve(file->columns());
  for (int i = 0; i < std::ssize(file->columns()); ++i) {
    const std::string& column = file->columns()[i];
    if (known.Find(column) != ColumnNames::kAbsent ||
        file->IsRowIndex(column) || file->IsFieldOf(i, spec().ignore()))
      continue;
    return BadInput(
        "%s has a column %s that the first file lacks; give all files the "
        "same columns, or list those to use under data.features",
        file->path(), Quoted(column));
  }
  return file;
}

absl::Status TaskContext::Read(int piece,
                               const std::vector<std::string>& columns,
                               PieceReader::Visitor visit,
                               std::string* checksum) {
  ABSL_RETURN_IF_ERROR(
      reader_.Read(piece, columns, interrupted_, visit, checksum));
  if (const v1::Piece& found = reader_.found_images();
      found.has_broken_rows() && !pieces_[piece]->has_broken_rows()) {
    pieces_[piece]->MergeFrom(found);
    v1::DataFiles& totals = *result_.mutable_files();
    totals.set_broken_rows(totals.broken_rows() + found.broken_rows());
  }
  return absl::OkStatus();
}

absl::Status TaskContext::ReadAndSeal(int piece,
                                      std::vector<std::string> columns,
                                      PieceReader::Visitor visit) {
  const int64_t before = next_labelled_;
  AddSplitColumn(task_.split(), columns);
  const auto split_and_visit = [&](Batch& values, Batch& labels) {
    const absl::Status read = split_.Read(values, columns);
    return read.ok() ? visit(values, labels) : read;
  };
  ABSL_RETURN_IF_ERROR(Read(piece, columns, split_and_visit,
                            pieces_[piece]->mutable_checksum()));
  return next_labelled_ - before == pieces_[piece]->labelled_rows()
             ? absl::OkStatus()
             : storage_.ChangedError(*reader_.pieces()[piece].file);
}

absl::StatusOr<Labels> TaskContext::LabelsOf(Batch& labels) const {
  return ReadLabels(labels, LabelSources(config_));
}

bool TaskContext::TakeRow(int piece, int row) {
  if (!split_.IsValidation(next_labelled_++, row)) return true;
  pieces_[piece]->set_split_rows(pieces_[piece]->split_rows() + 1);
  return false;
}

void TaskContext::CountRows(int piece, int64_t labelled, int64_t rows) {
  pieces_[piece]->set_labelled_rows(pieces_[piece]->labelled_rows() + labelled);
  v1::DataFiles& totals = *result_.mutable_files();
  totals.set_labelled_rows(totals.labelled_rows() + labelled);
  totals.set_unlabelled_rows(totals.unlabelled_rows() + rows - labelled);
}

}  // namespace lockstep
