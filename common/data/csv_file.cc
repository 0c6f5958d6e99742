#include "common/data/csv_file.h"

#include <algorithm>
#include <filesystem>
#include <optional>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "arrow/array.h"
#include "arrow/buffer.h"
#include "arrow/csv/reader.h"
#include "arrow/io/compressed.h"
#include "arrow/io/file.h"
#include "arrow/io/transform.h"
#include "arrow/util/compression.h"
#include "common/text/messages.h"
#include "proto/job.pb.h"

namespace lockstep {
namespace {

// Any row up to this size can be read.
constexpr int kBlockBytes = 4 << 20;

std::string Extension(const std::filesystem::path& path) {
  return absl::AsciiStrToLower(path.extension().string());
}

arrow::Compression::type CompressionOf(const std::string& path) {
  const std::string extension = Extension(path);
  if (extension == ".gz") return arrow::Compression::GZIP;
  if (extension == ".bz2") return arrow::Compression::BZ2;
  if (extension == ".zst") return arrow::Compression::ZSTD;
  if (extension == ".lz4") return arrow::Compression::LZ4_FRAME;
  return arrow::Compression::UNCOMPRESSED;
}

char DelimiterOf(const std::filesystem::path& path, const v1::CsvOptions& csv) {
  if (csv.has_delimiter())
    return csv.delimiter() == "\\t" ? '\t' : csv.delimiter()[0];
  return Extension(CompressionOf(path) == arrow::Compression::UNCOMPRESSED
                       ? path
                       : path.stem()) == ".tsv"
             ? '\t'
             : ',';
}

std::string DelimiterHint(std::string_view line, char delimiter) {
  for (const char other : {';', '\t', '|', ','}) {
    if (other != delimiter && absl::StrContains(line, other)) {
      const std::string typed = other == '\t' ? "\\t" : std::string(1, other);
      return absl::StrFormat(
          R"(. If "%s" separates the values, set data.csv.delimiter: "%s")",
          typed, typed);
    }
  }
  return "";
}

absl::Status ReadError(const std::string& path, const arrow::Status& status) {
  const std::string& message = status.message();
  if (absl::StrContains(message, "UTF8")) {
    return BadInput(
        "%s is not UTF-8 text (%s); save it as \"CSV UTF-8\", or convert it "
        "with iconv",
        path, message);
  }
  if (absl::StrContains(message, "straddl")) {
    return BadInput(
        "%s has a row longer than the limit of %s bytes; is a quote left open?",
        path, Grouped(kBlockBytes));
  }
  if (absl::StrContains(message, "Empty CSV") ||
      absl::StrContains(message, "Could not skip")) {
    return BadInput(
        "%s has no complete row; is it empty, is a quote left open, or is "
        "data.csv.skip_rows too high?",
        path);
  }
  return BadInput("cannot read %s: %s", path, Printable(message));
}

// Reads every value as text. Without `names` it passes over blank lines and
// takes the number of columns from the first row.
class RowStream {
 public:
  arrow::Status Open(const std::string& path, const v1::CsvOptions& csv,
                     const std::vector<std::string>& names,
                     arrow::csv::InvalidRowHandler on_ragged_row) {
    ARROW_ASSIGN_OR_RAISE(std::shared_ptr<arrow::io::InputStream> input,
                          arrow::io::ReadableFile::Open(path));
    ARROW_ASSIGN_OR_RAISE(codec_,
                          arrow::util::Codec::Create(CompressionOf(path)));
    if (codec_) {
      ARROW_ASSIGN_OR_RAISE(
          input, arrow::io::CompressedInputStream::Make(codec_.get(), input));
    }
    // Arrow lets an open quote swallow the rest of the file. A blank line added
    // at the end shows whether that happened: it is swallowed too.
    input = std::make_shared<arrow::io::TransformInputStream>(
        input,
        [ended = false](const std::shared_ptr<arrow::Buffer>& bytes) mutable {
          return bytes->size() > 0 || std::exchange(ended, true)
                     ? bytes
                     : arrow::Buffer::FromString("\n\n");
        });

    const arrow::csv::ReadOptions read = {
        .use_threads = false,
        .block_size = kBlockBytes,
        .skip_rows = csv.skip_rows(),
        .column_names = names,
        .autogenerate_column_names = names.empty()};
    const arrow::csv::ParseOptions parse = {
        .delimiter = DelimiterOf(path, csv),
        .newlines_in_values = true,
        .ignore_empty_lines = names.empty(),
        .invalid_row_handler = std::move(on_ragged_row)};
    const arrow::csv::ConvertOptions convert = {.default_column_type =
                                                    arrow::utf8()};
    return arrow::csv::StreamingReader::Make(arrow::io::default_io_context(),
                                             input, read, parse, convert)
        .Value(&reader_);
  }

  // Null at the end.
  arrow::Result<std::shared_ptr<arrow::RecordBatch>> Next() {
    return reader_->Next();
  }

 private:
  std::unique_ptr<arrow::util::Codec> codec_;
  std::shared_ptr<arrow::csv::StreamingReader> reader_;
};

std::string_view TextAt(const arrow::RecordBatch& rows, int64_t row,
                        int column) {
  return Trim(static_cast<const arrow::StringArray&>(*rows.columns()[column])
                  .GetView(row));
}

bool IsBlank(const arrow::RecordBatch& rows, int64_t row) {
  for (int column = 0; column < rows.num_columns(); ++column) {
    if (!TextAt(rows, row, column).empty()) return false;
  }
  return true;
}

absl::StatusOr<std::vector<std::string>> FirstRow(const std::string& path,
                                                  const v1::CsvOptions& csv) {
  RowStream stream;
  const arrow::Status opened = stream.Open(path, csv, {}, [](const auto&) {
    return arrow::csv::InvalidRowResult::Skip;
  });
  if (!opened.ok()) return ReadError(path, opened);
  while (true) {
    const auto rows = stream.Next();
    if (!rows.ok()) return ReadError(path, rows.status());
    if (!*rows) return BadInput("%s has no rows", path);
    for (int64_t row = 0; row < (*rows)->num_rows(); ++row) {
      if (IsBlank(**rows, row)) continue;
      std::vector<std::string> values((*rows)->num_columns());
      for (int i = 0; i < std::ssize(values); ++i)
        values[i] = TextAt(**rows, row, i);
      return values;
    }
  }
}

class CsvFile final : public TableFile {
 public:
  CsvFile(const std::string& path, std::vector<std::string> columns,
          std::vector<std::string> first_row, const v1::CsvOptions& csv,
          std::string hint)
      : TableFile(path, std::move(columns)),
        first_row_(std::move(first_row)),
        csv_(csv),
        hint_(std::move(hint)),
        syntax_(CellSyntax::Of(csv, csv.decimal() == ",")) {}

  absl::Status Scan(const std::vector<int>& wanted,
                    BatchVisitor visit) override {
    absl::Status ragged;
    const auto on_ragged_row = [&](const arrow::csv::InvalidRow& row) {
      if (Trim(row.text).empty()) return arrow::csv::InvalidRowResult::Skip;
      ragged.Update(RaggedRowError(row));
      return arrow::csv::InvalidRowResult::Error;
    };
    const auto error = [&](const arrow::Status& status) {
      return ragged.ok() ? ReadError(path(), status) : ragged;
    };
    RowStream stream;
    if (const auto opened = stream.Open(path(), csv_, columns(), on_ragged_row);
        !opened.ok())
      return error(opened);

    int64_t rows_before = csv_.skip_rows();
    bool header_ahead = csv_.header();
    bool ends_blank = false;
    while (true) {
      const auto next = stream.Next();
      if (!next.ok()) return error(next.status());
      if (!*next) break;
      const arrow::RecordBatch& rows = **next;
      const std::shared_ptr<arrow::RecordBatch> chosen =
          *rows.SelectColumns(wanted);
      // Each stretch between blank rows is a batch.
      for (int64_t begin = 0, row = 0; row <= rows.num_rows(); ++row) {
        if (row < rows.num_rows()) {
          ends_blank = IsBlank(rows, row);
          if (!ends_blank && !std::exchange(header_ahead, false)) continue;
        }
        if (row > begin) {
          Batch batch(chosen->Slice(begin, row - begin), path(),
                      rows_before + begin + 1, syntax_);
          ABSL_RETURN_IF_ERROR(visit(batch));
        }
        begin = row + 1;
      }
      rows_before += rows.num_rows();
    }
    if (ends_blank) return absl::OkStatus();
    return BadInput(
        "%s, row %d: a quote opens and never closes; close it, or write a "
        "quote inside a value as \"\"",
        path(), rows_before);
  }

  bool IsRowIndex(const std::string& column) const override {
    return TableFile::IsRowIndex(column) ||
           (column == "_c0" && csv_.header() && first_row_[0].empty());
  }
  std::vector<std::string> RenamedHeader() const override {
    return csv_.header() && !csv_.columns().empty()
               ? first_row_
               : std::vector<std::string>();
  }
  bool HasHeader() const override { return csv_.header(); }
  char Delimiter() const override { return DelimiterOf(path(), csv_); }
  bool HasDecimalComma() const override { return syntax_.decimal_comma; }

 private:
  std::string MissingColumnHint() const override { return hint_; }

  absl::Status RaggedRowError(const arrow::csv::InvalidRow& row) const {
    return BadInput(
        "%s, row %d: has %s where the first row has %d: %s; complete the row, "
        "close its quotes, and quote "
        "any value that holds the delimiter%s",
        path(), row.number, Counted(row.actual_columns, "value"),
        row.expected_columns, Quoted(row.text),
        row.expected_columns == 1 ? hint_
        : absl::StrContains(row.text, std::string{Delimiter(), ' ', '"'})
            ? ", with no space before the quote"
            : "");
  }

  const std::vector<std::string> first_row_;
  const v1::CsvOptions csv_;
  const std::string hint_;
  const CellSyntax syntax_;
};

bool HasNumber(const std::vector<std::string>& row) {
  return std::ranges::any_of(row, [](const std::string& value) {
    return CellSyntax().Parse(value).IsNumber();
  });
}

std::string HeaderHint(const std::vector<std::string>& first_row,
                       char delimiter, bool header) {
  if (std::string hint = DelimiterHint(first_row[0], delimiter); !hint.empty())
    return hint;
  if (std::ranges::count(first_row, "") + 1 == std::ssize(first_row))
    return ". If the file starts with a title, set data.csv.skip_rows";
  return header && HasNumber(first_row)
             ? ". If the file has no header, set data.csv.header: false"
             : "";
}

}  // namespace

absl::StatusOr<std::unique_ptr<TableFile>> OpenCsv(const std::string& path,
                                                   const v1::CsvOptions& csv) {
  ABSL_ASSIGN_OR_RETURN(std::vector<std::string> first_row,
                        FirstRow(path, csv));
  std::string hint =
      HeaderHint(first_row, DelimiterOf(path, csv), csv.header());
  const int count = std::ssize(first_row);
  const int named = csv.columns_size();
  if (named > 0 && named != count) {
    return BadInput(
        "%s has %s, but data.csv.columns names %d; name each column once%s",
        path, Counted(count, "column"), named,
        named + 1 == count && first_row.back().empty()
            ? ", also the empty one after the last delimiter"
            : hint);
  }
  if (named > 0 && !csv.has_header() && HasNumber(first_row)) {
    return BadInput(
        "%s starts with a row of data, which would be dropped as its header; "
        "set data.csv.header: false, or true if it is one",
        path);
  }
  std::vector<std::string> names(count);
  for (int i = 0; i < count; ++i) {
    names[i] = named > 0                               ? csv.columns(i)
               : csv.header() && !first_row[i].empty() ? first_row[i]
                                                       : absl::StrCat("_c", i);
  }
  return std::make_unique<CsvFile>(path, std::move(names), std::move(first_row),
                                   csv, std::move(hint));
}

}  // namespace lockstep
