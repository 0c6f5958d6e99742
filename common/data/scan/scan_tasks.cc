#include "common/data/scan/scan_tasks.h"

#include <algorithm>
#include <utility>

#include "absl/status/status_macros.h"
#include "common/base/messages.h"
#include "common/data/features/column_evidence.h"
#include "common/data/features/labels.h"
#include "common/data/features/row_encoder.h"
#include "common/data/features/table_fit.h"
#include "common/data/paths/limits.h"
#include "common/data/pieces/piece_reader.h"
#include "common/data/pieces/validation_split.h"
#include "common/data/series/series_direction.h"
#include "common/data/series/series_table.h"
#include "common/data/storage/fingerprint.h"
#include "common/job/job_rules.h"

namespace lockstep {
namespace {

class Scan {
 public:
  Scan(const Storage& storage, const v1::JobSpec& job, const v1::ScanTask& task,
       const Interrupted& interrupted, v1::ScanResult& result)
      : storage_(storage),
        job_(job),
        spec_(job.data()),
        classifier_(IsClassifier(job)),
        task_(task),
        interrupted_(interrupted),
        result_(result),
        reader_(storage, job, task.files(), task.labels(), task.label_offset()),
        split_(job, task.labelled_rows()),
        labelled_(task.labelled_before()) {
    *result.mutable_files() = task.files();
    for (v1::DataFile& file : *result.mutable_files()->mutable_files()) {
      for (v1::Piece& piece : *file.mutable_pieces()) pieces_.push_back(&piece);
    }
  }

  absl::Status Run() {
    if (task_.has_survey()) return Survey();
    if (task_.has_fit()) return Fit();
    if (task_.has_try_encoding())
      return spec_.has_window() ? TryWindows() : TryEncoding();
    for (v1::DataFile& file : *result_.mutable_files()->mutable_files())
      ABSL_RETURN_IF_ERROR(Outline(file));
    return absl::OkStatus();
  }

 private:
  absl::Status Outline(v1::DataFile& file) {
    const v1::OutlineTask& task = task_.outline();
    ABSL_ASSIGN_OR_RETURN(const auto table,
                          OpenJobFile(storage_, spec_, file, task.labels()));
    ABSL_RETURN_IF_ERROR(
        table->Outline(task.data_set_bytes(), interrupted_, file));
    ABSL_RETURN_IF_ERROR(CheckOldestFirst(*table, spec_, interrupted_));
    ABSL_ASSIGN_OR_RETURN(
        *file.mutable_fingerprint(),
        Fingerprint(storage_, file, task.data_set_bytes() <= kMaxHashedBytes,
                    interrupted_));
    if (!spec_.has_labels_from()) return absl::OkStatus();

    // Pairing needs every piece's rows, and no later task sums the labels'
    // bytes.
    for (v1::Piece& piece : *file.mutable_pieces()) {
      if (piece.has_rows() && !task.labels()) continue;
      ABSL_ASSIGN_OR_RETURN(const std::vector<int> columns,
                            task.labels() ? table->Find(LabelFileColumns(spec_))
                                          : std::vector<int>());
      int64_t rows = 0;
      ABSL_RETURN_IF_ERROR(table->Scan(
          columns,
          {piece, task.labels() ? piece.mutable_checksum() : nullptr,
           interrupted_},
          [&](Batch& batch) {
            rows += batch.rows();
            return absl::OkStatus();
          }));
      piece.set_rows(rows);
    }
    return absl::OkStatus();
  }

  absl::Status Survey() {
    const auto& names = task_.survey().columns();
    const std::vector<std::string> columns(names.begin(), names.end());
    for (size_t i = 0; i < columns.size(); ++i) result_.add_evidence();
    ValueCounts classes;
    PlacedTexts doubtful;
    for (int piece = 0; piece < std::ssize(pieces_); ++piece) {
      ABSL_ASSIGN_OR_RETURN(const TableFile* file, reader_.FileOf(piece));
      ABSL_RETURN_IF_ERROR(CheckColumns(*file));
      std::string last_class;
      ABSL_ASSIGN_OR_RETURN(const std::vector<int> found, file->Find(columns));
      // A column is read only if its type does not say what it holds.
      std::vector<std::string> read;
      std::vector<v1::ColumnEvidence*> evidence;
      for (int i = 0; i < std::ssize(columns); ++i) {
        const ColumnType type = file->TypeOf(found[i]);
        if (type == ColumnType::kArray)
          result_.mutable_evidence(i)->set_vectors(true);
        if (type == ColumnType::kArray || type == ColumnType::kNumber) continue;
        read.push_back(columns[i]);
        evidence.push_back(result_.mutable_evidence(i));
      }
      ABSL_RETURN_IF_ERROR(reader_.Read(
          piece, read, interrupted_,
          [&](Batch& values, Batch& batch) -> absl::Status {
            batch.UseRules(task_.encoding_version());
            ABSL_ASSIGN_OR_RETURN(
                const Labels labels,
                ReadLabels(batch, classifier_, spec_.label_size()));
            Count(piece, labels.rows.size(), values.rows());
            doubtful.Note(labels.doubtful);
            const bool typed = batch.IsTyped(0);
            for (const std::string_view name : labels.names) {
              classes.Add(typed ? name : WithoutZeroFraction(name));
              if (name == last_class) continue;
              last_class = name;
              result_.set_label_changes(result_.label_changes() + 1);
            }
            if (classes.overflows()) return TooManyClassesError();
            const std::vector<int> used =
                spec_.has_window() ? values.AllRows() : labels.rows;
            for (int i = 0; i < std::ssize(evidence); ++i) {
              ABSL_RETURN_IF_ERROR(AddEvidence(values, i, used, *evidence[i]));
            }
            return absl::OkStatus();
          }));
    }
    *result_.mutable_labels() = classes.Sorted();
    doubtful.Save(*result_.mutable_doubtful_labels());
    return absl::OkStatus();
  }

  absl::Status CheckColumns(const TableFile& file) const {
    if (const std::vector<std::string> header = file.RenamedHeader();
        std::ranges::is_permutation(header, task_.header()) &&
        !std::ranges::equal(header, task_.header())) {
      return BadInput(
          "%s has its columns in another order than the first file, and "
          "data.csv.columns names them by place; remove that key, or reorder "
          "them",
          file.path());
    }
    // Otherwise the order of the files would decide whether one is a feature.
    const auto& names = task_.survey().known_columns();
    ColumnNames known(std::vector(names.begin(), names.end()));
    known.Reserve(file.columns());
    for (const std::string& column : file.columns()) {
      if (names.empty() || known.Find(column) != ColumnNames::kAbsent ||
          file.IsRowIndex(column))
        continue;
      return BadInput(
          "%s has a column %s that the first file lacks; give all files the "
          "same columns, or list those to use under data.features",
          file.path(), Quoted(column));
    }
    return absl::OkStatus();
  }

  absl::Status Fit() {
    TableFit fit(job_, task_.fit());
    std::vector<std::string> columns = fit.Columns();
    std::vector<bool> before_split;
    if (spec_.has_window()) {
      ABSL_ASSIGN_OR_RETURN(before_split, SplitSeries());
      for (std::string& key : KeyColumns(task_.fit().window()))
        columns.push_back(std::move(key));
    }
    size_t next_row = 0;
    for (int piece = 0; piece < std::ssize(pieces_); ++piece) {
      const auto add = [&](Batch& values, Batch& batch) -> absl::Status {
        ABSL_ASSIGN_OR_RETURN(
            const Labels labels,
            ReadLabels(batch, classifier_, spec_.label_size()));
        std::vector<TableFit::Use> uses(values.rows(), TableFit::kNone);
        for (const int row : labels.rows) {
          uses[row] =
              TakeRow(piece) ? TableFit::kTraining : TableFit::kValidation;
        }
        // A window also reads the rows that have no label.
        for (size_t row = 0;
             row < uses.size() && next_row < before_split.size(); ++row) {
          uses[row] = before_split[next_row++] ? TableFit::kTraining
                                               : TableFit::kValidation;
        }
        return fit.Add(values, batch, labels, uses);
      };
      ABSL_RETURN_IF_ERROR(ReadForGood(piece, columns, add));
    }
    fit.Report(result_);
    return absl::OkStatus();
  }

  // Counts the windows, and says of each row whether it is one for training.
  absl::StatusOr<std::vector<bool>> SplitSeries() {
    SeriesIndex index(task_.fit().window());
    std::vector<bool> labelled;
    for (int piece = 0; piece < std::ssize(pieces_); ++piece) {
      ABSL_RETURN_IF_ERROR(reader_.Read(
          piece, KeyColumns(task_.fit().window()), interrupted_,
          [&](Batch& keys, Batch& batch) -> absl::Status {
            ABSL_ASSIGN_OR_RETURN(
                const Labels labels,
                ReadLabels(batch, classifier_, spec_.label_size()));
            labelled.resize(index.rows() + keys.rows());
            for (const int row : labels.rows)
              labelled[index.rows() + row] = true;
            return index.Add(keys, 0);
          }));
    }
    ABSL_RETURN_IF_ERROR(index.Sort());
    std::vector<bool> at_position(index.rows());
    for (int64_t row = 0; row < index.rows(); ++row)
      at_position[index.positions()[row]] = labelled[row];
    *result_.mutable_windows() =
        CutWindows(index, spec_.window(), spec_.validation_split(),
                   [&](int64_t at) -> bool { return at_position[at]; })
            .counts;
    std::vector<bool> trains(index.rows());
    for (const Series& series : index.series()) {
      const int64_t split = ValidationStart(series, spec_.validation_split());
      for (int64_t at = series.begin; at < series.end; ++at)
        at_position[at] = at < split;
    }
    for (int64_t row = 0; row < index.rows(); ++row)
      trains[row] = at_position[index.positions()[row]];
    return trains;
  }

  absl::Status TryWindows() {
    RowEncoder encoder(task_.try_encoding(), spec_.weight());
    encoder.CheckAgainstTraining();
    if (job_.has_init_from()) encoder.CountNewValues();
    SeriesTable table(task_.try_encoding(), encoder);
    for (int piece = 0; piece < std::ssize(pieces_); ++piece) {
      ABSL_RETURN_IF_ERROR(reader_.Read(
          piece, SeriesColumns(task_.try_encoding().window(), encoder),
          interrupted_,
          [&](Batch& values, Batch& labels) {
            return table.Add(values, &labels);
          },
          pieces_[piece]->mutable_checksum()));
    }
    ABSL_RETURN_IF_ERROR(table.Sort());
    *result_.mutable_windows() =
        table.Cut(spec_.window(), spec_.validation_split()).counts;
    result_.mutable_unseen()->Add(encoder.unseen().begin(),
                                  encoder.unseen().end());
    encoder.ReportNewValues(result_);
    return absl::OkStatus();
  }

  absl::Status TryEncoding() {
    RowEncoder encoder(task_.try_encoding(), spec_.weight());
    encoder.CheckAgainstTraining();
    if (job_.has_init_from()) encoder.CountNewValues();
    std::vector<float> scratch(encoder.layout().width());
    for (int piece = 0; piece < std::ssize(pieces_); ++piece) {
      ABSL_ASSIGN_OR_RETURN(const TableFile* file, reader_.FileOf(piece));
      ABSL_RETURN_IF_ERROR(CheckColumns(*file));
      const bool counted = pieces_[piece]->has_labelled_rows();
      ABSL_RETURN_IF_ERROR(ReadForGood(
          piece, encoder.Columns(), [&](Batch& values, Batch& labels) {
            const int64_t before = labelled_;
            absl::Status packed = encoder.PackLabelled(values, labels, [&] {
              TakeRow(piece);
              return scratch.data();
            });
            if (!counted) Count(piece, labelled_ - before, values.rows());
            return packed;
          }));
    }
    result_.mutable_unseen()->Add(encoder.unseen().begin(),
                                  encoder.unseen().end());
    encoder.ReportNewValues(result_);
    return absl::OkStatus();
  }

  // The read that training's will be checked against. `visit` takes each row.
  absl::Status ReadForGood(int piece, const std::vector<std::string>& columns,
                           PieceReader::Visitor visit) {
    const int64_t before = labelled_;
    ABSL_RETURN_IF_ERROR(reader_.Read(piece, columns, interrupted_, visit,
                                      pieces_[piece]->mutable_checksum()));
    return labelled_ - before == pieces_[piece]->labelled_rows()
               ? absl::OkStatus()
               : storage_.ChangedError(*reader_.pieces()[piece].file);
  }

  // Returns whether the next labelled row is one for training.
  bool TakeRow(int piece) {
    if (!split_.IsValidation(labelled_++)) return true;
    pieces_[piece]->set_split_rows(pieces_[piece]->split_rows() + 1);
    return false;
  }

  void Count(int piece, int64_t labelled, int64_t rows) {
    pieces_[piece]->set_labelled_rows(pieces_[piece]->labelled_rows() +
                                      labelled);
    v1::DataFiles& totals = *result_.mutable_files();
    totals.set_labelled_rows(totals.labelled_rows() + labelled);
    totals.set_unlabelled_rows(totals.unlabelled_rows() + rows - labelled);
  }

  const Storage& storage_;
  const v1::JobSpec& job_;
  const v1::DataSpec& spec_;
  const bool classifier_;
  const v1::ScanTask& task_;
  const Interrupted& interrupted_;
  v1::ScanResult& result_;
  PieceReader reader_;
  const ValidationSplit split_;
  int64_t labelled_;
  std::vector<v1::Piece*> pieces_;  // The result's.
};

}  // namespace

absl::StatusOr<std::vector<v1::ScanResult>> RunScanTasks(
    const Storage& storage, const v1::JobSpec& job,
    absl::Span<const v1::ScanTask> tasks, int threads,
    const Interrupted& interrupted) {
  std::vector<v1::ScanResult> results(tasks.size());
  ABSL_RETURN_IF_ERROR(ForEachInParallel(
      tasks.size(), threads, interrupted,
      [&](int64_t i, int /*thread*/, const Interrupted& stop) {
        v1::ScanResult& result = results[i];
        absl::Status status = Scan(storage, job, tasks[i], stop, result).Run();
        if (absl::IsCancelled(status)) return status;
        if (!status.ok()) {
          result.Clear();
          result.set_error_code(status.raw_code());
          result.set_error(status.message());
        }
        result.set_number(tasks[i].number());
        return absl::OkStatus();
      }));
  return results;
}

absl::Status ErrorOf(const v1::ScanResult& result) {
  return {static_cast<absl::StatusCode>(result.error_code()), result.error()};
}

absl::Status TooManyClassesError() {
  return BadInput(
      "data.label: has over %s different values, the limit for classes; to "
      "predict a number, set loss: mse",
      Grouped(kMaxCategories));
}

}  // namespace lockstep
