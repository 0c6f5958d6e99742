#include "common/data/pieces/piece_reader.h"

#include <algorithm>
#include <utility>

#include "absl/status/status_macros.h"
#include "common/base/messages.h"
#include "common/data/cells/categories.h"
#include "common/data/features/labels.h"
#include "common/data/images/image_loader.h"
#include "common/data/spec/data_spec.h"
#include "common/data/spec/image_options.h"

namespace lockstep {
namespace {

// Checks that rows and their labels agree on data.labels_from.key.
absl::Status CheckPairingKeys(Batch keys, Batch& labels, int key) {
  ABSL_ASSIGN_OR_RETURN(const auto ours, keys.Cells(0));
  ABSL_ASSIGN_OR_RETURN(const auto theirs, labels.Cells(key));
  for (size_t row = 0; row < ours.size(); ++row) {
    if (row > 0 && ours[row].text == ours[row - 1].text) {
      return BadInput(
          "data.labels_from.key: %s repeats %s, so it cannot show that the "
          "rows pair up; name a column of unique ids",
          keys.Place(row, 0), Quoted(ours[row].text));
    }
    if (!ours[row].text.empty() &&
        CategoryKey(ours[row].text) == CategoryKey(theirs[row].text))
      continue;
    return BadInput(
        "data.labels_from: the rows do not pair up: %s has %s, but %s has %s; "
        "give every row a key, and sort both data sets by it or join them",
        keys.Place(row, 0), Quoted(ours[row].text), labels.Place(row, key),
        Quoted(theirs[row].text));
  }
  return absl::OkStatus();
}

// Finds the job's images among the `columns`, and appends those that are not.
std::vector<ImageLoader::Column> AddImageColumns(
    const DataConfig& config, std::vector<std::string>& columns) {
  std::vector<ImageLoader::Column> images;
  // Several inputs may read one column, which is then there once for each.
  std::map<std::string_view, int64_t> searched;
  for (const InputConfig& input : config.inputs) {
    if (!input.spec.has_image()) continue;
    const std::string& name = input.spec.image().column();
    int64_t& from = searched[name];
    const int index = std::find(columns.begin() + from, columns.end(), name) -
                      columns.begin();
    if (index == std::ssize(columns)) columns.push_back(name);
    from = index + 1;
    images.push_back({index, SkipsBroken(input.spec.image()), input.key});
  }
  return images;
}

}  // namespace

std::vector<IndexedPiece> PiecesOf(const v1::DataFiles& files) {
  std::vector<IndexedPiece> pieces;
  int64_t rows = 0;
  int64_t labelled = 0;
  for (const v1::DataFile& file : files.files()) {
    for (const v1::Piece& piece : file.pieces()) {
      pieces.push_back({&file, &piece, rows, labelled});
      rows += piece.rows();
      labelled += piece.labelled_rows();
    }
  }
  return pieces;
}

absl::StatusOr<std::unique_ptr<TableFile>> OpenJobFile(const Storage& storage,
                                                       const DataConfig& config,
                                                       const v1::DataFile& file,
                                                       bool labels) {
  const v1::DataSpec& spec = config.spec;
  v1::CsvOptions csv = spec.csv();
  if (labels) csv.clear_columns();
  std::vector<std::string> named = NamedColumns(config);
  const size_t elsewhere =
      spec.has_labels_from() && !labels ? config.LabelColumns().size() : 0;
  std::vector<std::string> lists;
  for (const OutputConfig& output : config.outputs) {
    if (output.lists.has_any()) lists.push_back(output.labels[0]);
  }
  ABSL_ASSIGN_OR_RETURN(
      auto table,
      TableFile::Open(storage, file, csv,
                      std::vector(named.begin() + elsewhere, named.end()),
                      spec.snapshots(), lists));
  named.insert(named.end(), spec.ignore().begin(), spec.ignore().end());
  table->Respell(named);
  return table;
}

std::vector<std::string> LabelFileColumns(const DataConfig& config) {
  std::vector<std::string> columns = config.LabelColumns();
  const v1::LabelsFrom& pairing = config.spec.labels_from();
  if (pairing.has_key()) columns.push_back(pairing.key());
  return columns;
}

absl::Status CheckEqualRows(const v1::DataFiles& files,
                            std::string_view files_name,
                            const v1::DataFiles& labels,
                            std::string_view labels_name) {
  const auto rows = [](const v1::DataFiles& set) {
    int64_t count = 0;
    for (const IndexedPiece& each : PiecesOf(set)) count += each.piece->rows();
    return count;
  };
  if (rows(files) == rows(labels)) return absl::OkStatus();
  return BadInput("%s: has %s, but %s has %s; each row needs exactly one label",
                  labels_name, Counted(rows(labels), "row"), files_name,
                  Grouped(rows(files)));
}

PieceReader::PieceReader(const Storage& storage, const DataConfig& config,
                         const v1::DataFiles& files,
                         const v1::DataFiles& labels, int64_t label_offset)
    : storage_(storage),
      config_(config),
      label_columns_(config.LabelColumns()),
      pieces_(PiecesOf(files)),
      label_pieces_(PiecesOf(labels)),
      label_offset_(label_offset) {}

absl::StatusOr<const TableFile*> PieceReader::FileOf(int piece) {
  if (const v1::DataFile* const wanted = pieces_[piece].file; wanted != open_) {
    ABSL_ASSIGN_OR_RETURN(
        file_, OpenJobFile(storage_, config_, *wanted, /*labels=*/false));
    open_ = wanted;
  }
  return file_.get();
}

absl::Status PieceReader::Read(int piece, std::vector<std::string> columns,
                               const Interrupted& interrupted, Visitor visit,
                               std::string* checksum) {
  const v1::Piece& planned = *pieces_[piece].piece;
  const bool verifies = !planned.has_broken_rows() || planned.broken_rows() > 0;
  found_images_.Clear();
  std::vector<ImageLoader::Column> images;
  if (verifies || !spares_images_) images = AddImageColumns(config_, columns);
  if (images.empty())
    return ReadCells(piece, std::move(columns), interrupted, visit, checksum);

  ImageLoader loader(storage_, std::move(images), verifies);
  const auto load = [&](Batch& values, Batch& labels) {
    return loader.Load(values, interrupted, [&](Batch& rows, int64_t first) {
      Batch own_labels = labels.Slice(first, rows.rows());
      return visit(rows, own_labels);
    });
  };
  ABSL_RETURN_IF_ERROR(
      ReadCells(piece, std::move(columns), interrupted, load, checksum));
  if (planned.has_broken_rows() &&
      planned.files_checksum() != loader.FilesChecksum())
    return loader.ChangedError();
  found_images_.set_broken_rows(loader.broken_rows());
  if (loader.broken_rows() > 0)
    found_images_.set_first_broken(loader.first_broken());
  if (std::string files = loader.FilesChecksum(); !files.empty())
    found_images_.set_files_checksum(std::move(files));
  return absl::OkStatus();
}

absl::Status PieceReader::ReadCells(int piece, std::vector<std::string> columns,
                                    const Interrupted& interrupted,
                                    Visitor visit, std::string* checksum) {
  ABSL_RETURN_IF_ERROR(FileOf(piece).status());
  // Scan() reads a column once, however often it is asked for.
  const auto add_column = [&](const std::string& name) -> int {
    columns.push_back(name);
    return std::ssize(columns) - 1;
  };
  const v1::LabelsFrom& pairing = config_.spec.labels_from();
  const bool paired = config_.spec.has_labels_from();
  std::vector<int> own_labels;
  for (size_t i = 0; !paired && i < label_columns_.size(); ++i)
    own_labels.push_back(add_column(label_columns_[i]));
  const int key = pairing.has_key() ? add_column(pairing.key()) : -1;

  int64_t row = label_offset_ + pieces_[piece].rows_before;
  const int64_t end = row + pieces_[piece].piece->rows();
  const auto pair_up = [&](Batch& batch) -> absl::Status {
    if (!paired) {
      Batch labels = batch.Only(own_labels);
      return visit(batch, labels);
    }
    if (row + batch.rows() > end) return storage_.ChangedError(*open_);
    for (int64_t done = 0; done < batch.rows();) {
      ABSL_ASSIGN_OR_RETURN(Batch labels,
                            LabelsAt(row, batch.rows() - done, interrupted));
      Batch values = batch.Slice(done, labels.rows());
      if (key >= 0) {
        ABSL_RETURN_IF_ERROR(CheckPairingKeys(values.Only({key}), labels,
                                              label_columns_.size()));
      }
      ABSL_RETURN_IF_ERROR(visit(values, labels));
      done += labels.rows();
      row += labels.rows();
    }
    return absl::OkStatus();
  };
  return Scan(*file_, pieces_[piece], columns, interrupted, pair_up, checksum);
}

absl::Status PieceReader::Scan(TableFile& file, const IndexedPiece& piece,
                               const std::vector<std::string>& columns,
                               const Interrupted& interrupted,
                               BatchVisitor visit,
                               std::string* checksum) const {
  const bool checked = piece.piece->has_checksum();
  std::string own;
  if (checked && !checksum) checksum = &own;
  ABSL_ASSIGN_OR_RETURN(const std::vector<int> found, file.Find(columns));
  ABSL_RETURN_IF_ERROR(
      file.Scan(found, {*piece.piece, checksum, interrupted}, visit));
  return checked && *checksum != piece.piece->checksum()
             ? storage_.ChangedError(*piece.file)
             : absl::OkStatus();
}

absl::StatusOr<Batch> PieceReader::LabelsAt(int64_t row, int64_t count,
                                            const Interrupted& interrupted) {
  const IndexedPiece& piece = *std::prev(std::ranges::upper_bound(
      label_pieces_, row, {}, &IndexedPiece::rows_before));
  if (&piece != label_piece_) {
    label_batches_.clear();
    const IndexedPiece* const last = std::exchange(label_piece_, nullptr);
    if (!last || last->file != piece.file) {
      ABSL_ASSIGN_OR_RETURN(
          label_file_,
          OpenJobFile(storage_, config_, *piece.file, /*labels=*/true));
    }
    int64_t next = piece.rows_before;
    const auto keep = [&](Batch& batch) -> absl::Status {
      ABSL_ASSIGN_OR_RETURN(const Batch compact,
                            WithoutOneHots(batch, LabelSources(config_)));
      label_batches_.emplace(std::exchange(next, next + batch.rows()), compact);
      return absl::OkStatus();
    };
    ABSL_RETURN_IF_ERROR(Scan(*label_file_, piece, LabelFileColumns(config_),
                              interrupted, keep, nullptr));
    label_piece_ = &piece;
  }
  const auto& [first, batch] = *std::prev(label_batches_.upper_bound(row));
  return batch.Slice(row - first, count);
}

}  // namespace lockstep
