#include "common/data/parquet/parquet_reader.h"

#include <algorithm>
#include <utility>

#include "absl/status/status_macros.h"
#include "arrow/io/interfaces.h"
#include "arrow/record_batch.h"
#include "arrow/util/byte_size.h"
#include "arrow/util/key_value_metadata.h"
#include "common/base/digest.h"
#include "common/base/messages.h"
#include "common/data/paths/limits.h"
#include "common/data/reader/schema_reader.h"
#include "parquet/arrow/reader.h"
#include "parquet/arrow/schema.h"
#include "parquet/metadata.h"

namespace lockstep {
namespace {

using ArrowReader = std::unique_ptr<parquet::arrow::FileReader>;

// The largest batch that a scan gives.
constexpr double kBatchBytes = 8 << 20;

absl::Status ReadError(const std::string& path, const arrow::Status& status) {
  ABSL_RETURN_IF_ERROR(FetchError(status));
  if (status.IsOutOfMemory()) {
    return absl::ResourceExhaustedError(
        absl::StrFormat("out of memory while reading %s", path));
  }
  if (status.IsNotImplemented()) {
    return BadInput(
        "%s has a type or an encoding that Arrow cannot read (%s); write it "
        "with plainer ones",
        path, Printable(status.message()));
  }
  return BadInput(
      "cannot read %s as Parquet: %s; if it is cut short or damaged, write it "
      "again",
      path, Printable(status.message()));
}

// It reads the footer only if `metadata` is null.
absl::StatusOr<ArrowReader> NewArrowReader(
    const std::string& path, const FileHandle& handle,
    const std::shared_ptr<parquet::FileMetaData>& metadata) {
  parquet::ReaderProperties file_options;
  file_options.set_page_checksum_verification(true);
  // This holds a page of each column in memory, and not its whole row group.
  file_options.enable_buffered_stream();
  file_options.set_buffer_size(64 << 10);
  parquet::ArrowReaderProperties arrow_options;
  arrow_options.set_pre_buffer(false);
  // Nanoseconds would wrap outside the years 1677 to 2262.
  arrow_options.set_coerce_int96_timestamp_unit(arrow::TimeUnit::MICRO);

  parquet::arrow::FileReaderBuilder builder;
  if (const auto opened = builder.Open(handle, file_options, metadata);
      !opened.ok())
    return ReadError(path, opened);
  auto reader = builder.properties(arrow_options)->Build();
  if (!reader.ok()) return ReadError(path, reader.status());
  return *std::move(reader);
}

// Parquet numbers the leaves of nested columns, not the columns.
void AddLeaves(const parquet::arrow::SchemaField& field,
               std::vector<int>& leaves) {
  if (field.is_leaf()) leaves.push_back(field.column_index);
  for (const auto& child : field.children) AddLeaves(child, leaves);
}

// The byte ranges [begin, end) of the ascending leaves in the file. Adjacent
// ranges are joined, to save requests.
std::vector<std::pair<int64_t, int64_t>> ByteRanges(
    const parquet::RowGroupMetaData& group, const std::vector<int>& leaves) {
  std::vector<std::pair<int64_t, int64_t>> ranges;
  for (const int leaf : leaves) {
    const auto chunk = group.ColumnChunk(leaf);
    int64_t begin = chunk->data_page_offset();
    if (chunk->has_dictionary_page() && chunk->dictionary_page_offset() > 0)
      begin = std::min(begin, chunk->dictionary_page_offset());
    if (ranges.empty() || ranges.back().second != begin)
      ranges.emplace_back(begin, begin);
    ranges.back().second += std::clamp<int64_t>(chunk->total_compressed_size(),
                                                0, int64_t{1} << 44);
  }
  return ranges;
}

// Estimates the average size of a decoded row from the metadata.
double RowBytes(const parquet::RowGroupMetaData& group,
                const std::vector<int>& leaves) {
  double bytes = 1;
  for (const int leaf : leaves) {
    const auto chunk = group.ColumnChunk(leaf);
    bytes += std::max<double>(chunk->total_uncompressed_size(),
                              8.0 * chunk->num_values());
  }
  return bytes / group.num_rows();
}

// The file's columns, with the types that its writer meant. Arrow reads a
// dictionary of numbers back as plain numbers.
ArrowColumns ColumnsOf(const parquet::arrow::SchemaManifest& manifest) {
  const auto& written = manifest.origin_schema;
  arrow::FieldVector fields;
  for (const parquet::arrow::SchemaField& stored : manifest.schema_fields) {
    const int column = std::ssize(fields);
    const bool is_category =
        written && column < written->num_fields() &&
        written->field(column)->type()->id() == arrow::Type::DICTIONARY &&
        stored.field->type()->id() != arrow::Type::DICTIONARY;
    fields.push_back(is_category ? stored.field->WithType(arrow::dictionary(
                                       arrow::int32(), stored.field->type()))
                                 : stored.field);
  }
  return ArrowColumns(arrow::Schema(std::move(fields)));
}

class ParquetReader final : public SchemaReader {
 public:
  ParquetReader(const Storage& storage, const v1::DataFile& file,
                FileHandle handle, ArrowReader reader,
                const v1::CsvOptions& csv)
      : SchemaReader(file, ColumnsOf(reader->manifest()), csv),
        storage_(storage),
        handle_(std::move(handle)),
        reader_(std::move(reader)),
        metadata_(reader_->parquet_reader()->metadata()) {
    // Spark's INT96 timestamps are in UTC. Other writers' have no zone.
    const auto& keys = reader_->manifest().schema_metadata;
    if (!keys || !keys->Contains("org.apache.spark.sql.parquet.row.metadata"))
      return;
    for (int column = 0; column < std::ssize(columns()); ++column) {
      const parquet::arrow::SchemaField& field = StoredField(column);
      if (field.is_leaf() &&
          metadata_->schema()->Column(field.column_index)->physical_type() ==
              parquet::Type::INT96)
        syntax().declared[columns()[column]] = Declared::kUtc;
    }
  }

  absl::Status Outline(const OutlineOptions& options,
                       const Interrupted& /*interrupted*/,
                       v1::DataFile& outlined) override {
    const int groups = metadata_->num_row_groups();
    const int64_t groups_per_piece =
        1 + options.data_set_bytes / kMaxPieces * groups / outlined.bytes();
    int64_t rows = 0;
    for (int first = 0; first < groups; first += groups_per_piece) {
      v1::Piece piece;
      piece.set_begin(first);
      piece.set_end(std::min<int64_t>(first + groups_per_piece, groups));
      piece.set_rows_before(rows);
      for (int group = first; group < piece.end(); ++group)
        rows += metadata_->RowGroup(group)->num_rows();
      piece.set_rows(rows - piece.rows_before());
      if (piece.rows() <= 0) continue;
      if (options.names_images && groups_per_piece == 1) {
        AddSlices(piece, options.data_set_bytes, outlined);
      } else {
        *outlined.add_pieces() = piece;
      }
    }
    return absl::OkStatus();
  }

  absl::Status Scan(const std::vector<int>& wanted, const ScanOptions& options,
                    BatchVisitor visit) override try {
    const v1::Piece& piece = options.piece;
    ScanState scan = {.wanted = wanted, .rows_before = piece.rows_before()};
    for (const int column : wanted) AddLeaves(StoredField(column), scan.leaves);
    // A struct may be wanted beside its fields.
    std::ranges::sort(scan.leaves);
    scan.leaves.erase(std::ranges::unique(scan.leaves).begin(),
                      scan.leaves.end());
    const int64_t end =
        piece.has_end() ? piece.end() : metadata_->num_row_groups();
    if (end > metadata_->num_row_groups()) return storage_.ChangedError(file());
    const bool is_slice =
        piece.has_rows() && end == piece.begin() + 1 &&
        piece.rows() < metadata_->RowGroup(piece.begin())->num_rows();
    if (is_slice) scan.rows_before = RowsBefore(piece.begin());
    const auto visit_slice = [&](Batch& batch) {
      const int64_t skipped = piece.rows_before() + 1 - batch.first_row();
      const int64_t from = std::max<int64_t>(skipped, 0);
      const int64_t to = std::min(skipped + piece.rows(), batch.rows());
      if (from >= to) return absl::OkStatus();
      Batch slice = batch.Slice(from, to - from);
      return visit(slice);
    };
    for (int group = piece.begin(); group < end; ++group) {
      if (metadata_->RowGroup(group)->num_rows() <= 0) continue;
      ABSL_ASSIGN_OR_RETURN(const ArrowReader copy,
                            Fetch(group, options, scan));
      ABSL_RETURN_IF_ERROR(
          Decode(copy ? *copy : *reader_, group, scan,
                 is_slice ? BatchVisitor(visit_slice) : visit));
    }
    if (options.checksum) *options.checksum = scan.digester.Finish();
    return absl::OkStatus();
  } catch (const parquet::ParquetException& error) {
    return ReadError(path(), arrow::Status::Invalid(error.what()));
  }

 private:
  // What one call of Scan() carries from row group to row group.
  struct ScanState {
    const std::vector<int>& wanted;
    std::vector<int> leaves;
    int64_t rows_before = 0;
    Digester digester;
  };

  // Adds a row group as several pieces, each with some of its rows. Each is
  // read by decoding the whole group, which is cheap beside reading the images.
  void AddSlices(const v1::Piece& group, int64_t data_set_bytes,
                 v1::DataFile& outlined) const {
    constexpr int64_t kMostSlices = 1024;
    const double all_rows =
        1.0 * metadata_->num_rows() * data_set_bytes / outlined.bytes();
    const int64_t rows =
        std::max<int64_t>({kImagePieceRows, group.rows() / kMostSlices,
                           static_cast<int64_t>(all_rows / kMaxPieces)});
    for (int64_t first = 0; first < group.rows(); first += rows) {
      v1::Piece& slice = *outlined.add_pieces() = group;
      slice.set_rows_before(group.rows_before() + first);
      slice.set_rows(std::min(rows, group.rows() - first));
    }
  }

  int64_t RowsBefore(int group) const {
    int64_t rows = 0;
    for (int i = 0; i < group; ++i) rows += metadata_->RowGroup(i)->num_rows();
    return rows;
  }

  const parquet::arrow::SchemaField& StoredField(int column) const {
    const ArrowColumns::Column& own = arrow_columns()[column];
    return (own.parent < 0 ? reader_->manifest().schema_fields
                           : StoredField(own.parent).children)[own.path.back()];
  }

  // Adds the bytes of the row group's wanted columns to the checksum. Decoding
  // makes many small reads, so for a remote file it also copies those bytes to
  // a sparse scratch file, and returns a reader of that. Otherwise it returns
  // null.
  absl::StatusOr<ArrowReader> Fetch(int group, const ScanOptions& options,
                                    ScanState& scan) {
    std::shared_ptr<ScratchFile> copy;
    if (storage_.IsRemote(file())) {
      ABSL_ASSIGN_OR_RETURN(
          copy, ScratchFile::Create(storage_.options().cache_folder));
      // The copy must have the original's size, which the offsets in the
      // metadata are checked against.
      ABSL_RETURN_IF_ERROR(copy->Write(file().bytes() - 4, "PAR1"));
    } else if (!options.checksum) {
      return nullptr;
    }
    for (auto [at, end] :
         ByteRanges(*metadata_->RowGroup(group), scan.leaves)) {
      ABSL_RETURN_IF_ERROR(
          ReadRange(*handle_, path(), at, end, [&](std::string_view bytes) {
            if (options.interrupted()) return absl::CancelledError();
            scan.digester.Add(bytes);
            const int64_t offset = std::exchange(at, at + bytes.size());
            return copy ? copy->Write(offset, bytes) : absl::OkStatus();
          }));
    }
    if (!copy) return nullptr;
    return NewArrowReader(path(), OpenScratch(std::move(copy)), metadata_);
  }

  // Visits the rows of one row group.
  absl::Status Decode(parquet::arrow::FileReader& reader, int group,
                      ScanState& scan, BatchVisitor visit) {
    const auto described = metadata_->RowGroup(group);
    const double stored_bytes = RowBytes(*described, scan.leaves);
    const auto fit_batches = [&](double row_bytes, int64_t max_rows) {
      reader.set_batch_size(
          std::clamp<double>(kBatchBytes / std::max(row_bytes, stored_bytes), 1,
                             std::min(max_rows, kBatchRows)));
      if (row_bytes <= kMaxRowBytes) return absl::OkStatus();
      return BadInput(
          "%s has rows larger than the limit of %s bytes; list its largest "
          "column under data.ignore",
          path(), Grouped(kMaxRowBytes));
    };
    // Dictionary-encoded strings can decode to far more bytes than the metadata
    // shows. So batches with strings start small, and grow as far as their real
    // size allows.
    const bool has_bytes = std::ranges::any_of(scan.leaves, [&](int leaf) {
      return metadata_->schema()->Column(leaf)->physical_type() ==
             parquet::Type::BYTE_ARRAY;
    });
    ABSL_RETURN_IF_ERROR(fit_batches(stored_bytes, has_bytes ? 8 : kBatchRows));
    const auto stream = reader.GetRecordBatchReader({group}, scan.leaves);
    if (!stream.ok()) return ReadError(path(), stream.status());
    const int64_t end = scan.rows_before + described->num_rows();
    while (true) {
      const auto rows = (*stream)->Next();
      if (!rows.ok()) return ReadError(path(), rows.status());
      if (!*rows && scan.rows_before == end) return absl::OkStatus();
      // Damaged pages can decode to arrays that point outside themselves.
      const arrow::Status valid =
          *rows && scan.rows_before + (*rows)->num_rows() <= end
              ? (*rows)->Validate()
              : arrow::Status::Invalid(
                    "its footer counts other rows than it has");
      if (!valid.ok()) return ReadError(path(), valid);
      if (const int64_t count = (*rows)->num_rows(); has_bytes && count > 0) {
        ABSL_RETURN_IF_ERROR(fit_batches(
            static_cast<double>(arrow::util::TotalBufferSize(**rows)) / count,
            32 * count));
      }
      Batch batch = BatchOf(**rows, scan.wanted, scan.rows_before + 1);
      ABSL_RETURN_IF_ERROR(visit(batch));
      scan.rows_before += batch.rows();
    }
  }

  const Storage& storage_;
  const FileHandle handle_;
  const ArrowReader reader_;
  const std::shared_ptr<parquet::FileMetaData> metadata_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<TableReader>> OpenParquet(
    const Storage& storage, const v1::DataFile& file, const FileHandle& handle,
    const v1::CsvOptions& csv) {
  ABSL_ASSIGN_OR_RETURN(ArrowReader reader,
                        NewArrowReader(file.path(), handle, nullptr));
  // Arrow trusts a row group's count of rows, so a damaged count would drop
  // rows in silence. The file's total gives it away.
  const auto metadata = reader->parquet_reader()->metadata();
  int64_t rows = metadata->num_rows();
  for (int group = 0; group < metadata->num_row_groups() && rows >= 0;
       ++group) {
    const int64_t own = metadata->RowGroup(group)->num_rows();
    rows = own < 0 ? -1 : rows - own;
  }
  if (rows != 0) {
    return ReadError(file.path(), arrow::Status::Invalid(
                                      "its counts of rows do not add up"));
  }
  return std::make_unique<ParquetReader>(storage, file, handle,
                                         std::move(reader), csv);
}

}  // namespace lockstep
