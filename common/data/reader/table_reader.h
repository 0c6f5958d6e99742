// The interface that the reader of each file format implements. To add a
// format, implement it in a folder beside csv/ and parquet/, choose it in
// tables/table_file.cc, and add its extension in storage/file_formats.cc. Code
// that only wants a file's rows uses TableFile.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "common/data/batch/batch.h"
#include "common/data/batch/file_cells.h"
#include "common/os/progress_relay.h"
#include "proto/plan.pb.h"

namespace lockstep {

// How a table is laid out as text. A binary format keeps the defaults.
struct TextFormat {
  char delimiter = ',';
  bool decimal_comma = false;
  bool has_header = true;
  // The names in a header that data.csv.columns replaces. Otherwise empty.
  std::vector<std::string> renamed_header;
  // Whether the header's first cell is empty, as above pandas's row index.
  bool first_column_unnamed = false;
  // A guess at why a column may be absent, such as a wrong delimiter. It is a
  // sentence to append to an error, or empty.
  std::string missing_column_hint;
};

// Reads the columns that one file stores. It knows nothing of partitions, or of
// how a job spells the columns' names.
//
// Not thread-safe. Whatever is wrong with the file is InvalidArgument, with the
// file's name, and an outage of its storage is Aborted.
class TableReader {
 public:
  struct ScanOptions {
    // One of the pieces from Outline(). The default is the whole file.
    const v1::Piece& piece = v1::Piece::default_instance();
    // If set, it receives the digest of the bytes that were read.
    std::string* checksum = nullptr;
    Interrupted interrupted = NeverInterrupted;
    // A last row of totals is left out, unless this asks for it. It then comes
    // as a batch of its own.
    bool with_total_row = false;
  };

  struct OutlineOptions {
    // The pieces grow with it, so that a data set has about kMaxPieces at most.
    int64_t data_set_bytes = 0;
    // Whether the rows name image files, and so need small pieces.
    bool names_images = false;
  };

  virtual ~TableReader() = default;

  const v1::DataFile& file() const { return file_; }
  const std::string& path() const { return file_.path(); }
  // Empty if the file is only white space, as a part of a folder may be.
  const std::vector<std::string>& columns() const { return columns_; }
  const TextFormat& text_format() const { return text_format_; }
  // The column of the struct that a column is a field of, or -1.
  int ParentOf(int column) const {
    return column < std::ssize(parents_) ? parents_[column] : -1;
  }

  // The type that the file's schema gives a column. Without a schema, kText.
  virtual ColumnType TypeOf(int column) const = 0;

  // How the column's cells would stand for files.
  virtual FileForm FileFormOf(int /*column*/) const { return FileForm::kPath; }

  // Whether the schema gives it no type, for lack of any value.
  virtual bool IsAllNull(int /*column*/) const { return false; }

  // Cuts the file into pieces that can be read independently, and adds them to
  // `outlined`, along with any options that it detected.
  virtual absl::Status Outline(const OutlineOptions& options,
                               const Interrupted& interrupted,
                               v1::DataFile& outlined) = 0;

  // Visits the rows in order, in batches that have just the `wanted` columns.
  // Those are ascending and distinct, and there may be none.
  virtual absl::Status Scan(const std::vector<int>& wanted,
                            const ScanOptions& options, BatchVisitor visit) = 0;

  // The row number of the file's row of totals, once a scan has reached it.
  virtual std::optional<int64_t> TotalRow() const { return std::nullopt; }

 protected:
  TableReader(v1::DataFile file, std::vector<std::string> columns,
              TextFormat text_format = {}, std::vector<int> parents = {})
      : file_(std::move(file)),
        columns_(std::move(columns)),
        text_format_(std::move(text_format)),
        parents_(std::move(parents)) {}

 private:
  const v1::DataFile file_;
  const std::vector<std::string> columns_;
  const TextFormat text_format_;
  const std::vector<int> parents_;
};

// Fails if a file has more than kMaxColumns columns.
absl::Status CheckColumnCount(const std::string& path, int64_t columns);

// About how many bytes a piece has, in a format that can be cut anywhere
// between rows or batches.
int64_t PieceBytes(const TableReader::OutlineOptions& options);

// The error for a file that two reads by one command found to differ.
absl::Status ChangedWhileReadError(const std::string& path);

}  // namespace lockstep
