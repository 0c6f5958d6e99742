// Reads a data set one piece at a time. A piece is a run of rows that can be
// read without those before it, so it is the unit in which workers share the
// files.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "common/data/spec/data_config.h"
#include "common/data/tables/table_file.h"
#include "proto/job.pb.h"
#include "proto/plan.pb.h"

namespace lockstep {

// One piece of a data set, and how many rows the pieces before it have.
struct IndexedPiece {
  const v1::DataFile* file;
  const v1::Piece* piece;
  int64_t rows_before = 0;
  int64_t labelled_before = 0;
};

// The result points into `files`.
std::vector<IndexedPiece> PiecesOf(const v1::DataFiles& files);

// Opens one of the job's files, which is one of data.labels_from if `labels` is
// set. The columns that the job names get the job's spelling.
absl::StatusOr<std::unique_ptr<TableFile>> OpenJobFile(const Storage& storage,
                                                       const DataConfig& config,
                                                       const v1::DataFile& file,
                                                       bool labels);

// What is read from the files of data.labels_from: the labels, and any key.
std::vector<std::string> LabelFileColumns(const DataConfig& config);

// Fails unless outlined files and their labels have equally many rows. The
// message calls the two by the given names.
absl::Status CheckEqualRows(const v1::DataFiles& files,
                            std::string_view files_name,
                            const v1::DataFiles& labels,
                            std::string_view labels_name);

// Reads a data set piece by piece, in any order, and gives each row its label.
// All that it is given must outlive it, but for the config itself. Not
// thread-safe.
class PieceReader {
 public:
  // `values` starts with the columns that were asked for, and `labels` with the
  // same rows' labels.
  using Visitor = absl::FunctionRef<absl::Status(Batch& values, Batch& labels)>;

  // `labels` are the files of data.labels_from, if any. Their first
  // `label_offset` rows belong to rows before those of `files`.
  PieceReader(const Storage& storage, const DataConfig& config,
              const v1::DataFiles& files, const v1::DataFiles& labels,
              int64_t label_offset = 0);

  const std::vector<IndexedPiece>& pieces() const { return pieces_; }
  // The file stays open until a piece of another file is asked for.
  absl::StatusOr<const TableFile*> FileOf(int piece);

  // Fails if the piece has a checksum that does not match. That shows only at
  // the end, so use no row before then. `checksum`, if set, gets the new one.
  //
  // The job's images come as bytes, and the rows that image.on_error skips do
  // not come at all. A piece's first read decodes every image to find those.
  absl::Status Read(int piece, std::vector<std::string> columns,
                    const Interrupted& interrupted, Visitor visit,
                    std::string* checksum = nullptr);

  // The broken_rows, first_broken and files_checksum that the last Read()
  // found. Later reads of the piece need them.
  const v1::Piece& found_images() const { return found_images_; }
  // For a caller that does not look at the images. From now on they are read
  // only as far as needed to leave out the broken ones.
  void SpareImages() { spares_images_ = true; }

 private:
  // Read(), but with the images as the file has them.
  absl::Status ReadCells(int piece, std::vector<std::string> columns,
                         const Interrupted& interrupted, Visitor visit,
                         std::string* checksum);
  absl::Status Scan(TableFile& file, const IndexedPiece& piece,
                    const std::vector<std::string>& columns,
                    const Interrupted& interrupted, BatchVisitor visit,
                    std::string* checksum) const;
  // Up to `count` rows of the labels, from `row` on.
  absl::StatusOr<Batch> LabelsAt(int64_t row, int64_t count,
                                 const Interrupted& interrupted);

  const Storage& storage_;
  const DataConfig config_;
  const std::vector<std::string> label_columns_;
  const std::vector<IndexedPiece> pieces_;
  const std::vector<IndexedPiece> label_pieces_;
  const int64_t label_offset_;

  bool spares_images_ = false;
  v1::Piece found_images_;

  const v1::DataFile* open_ = nullptr;
  std::unique_ptr<TableFile> file_;

  // The last piece of labels is kept whole, as it may serve many other pieces.
  const IndexedPiece* label_piece_ = nullptr;
  std::unique_ptr<TableFile> label_file_;
  std::map<int64_t, Batch> label_batches_;  // By first row.
};

}  // namespace lockstep
