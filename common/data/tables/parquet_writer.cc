// The TableWriter for Parquet.
#include <utility>

#include "absl/status/status_macros.h"
#include "arrow/io/interfaces.h"
#include "arrow/record_batch.h"
#include "arrow/util/byte_size.h"
#include "common/base/messages.h"
#include "common/data/tables/table_writer.h"
#include "parquet/arrow/writer.h"

namespace lockstep {
namespace {

class SinkStream final : public arrow::io::OutputStream {
 public:
  explicit SinkStream(TableWriter::Sink sink) : sink_(std::move(sink)) {}

  using arrow::io::OutputStream::Write;
  arrow::Status Write(const void* data, int64_t size) override {
    position_ += size;
    const absl::Status status =
        sink_(std::string_view(static_cast<const char*>(data), size));
    return status.ok() ? arrow::Status::OK()
                       : arrow::Status::IOError(status.message());
  }
  arrow::Result<int64_t> Tell() const override { return position_; }
  arrow::Status Close() override { return arrow::Status::OK(); }
  bool closed() const override { return false; }

 private:
  const TableWriter::Sink sink_;
  int64_t position_ = 0;
};

class ParquetWriter final : public TableWriter {
 public:
  explicit ParquetWriter(Sink sink)
      : stream_(std::make_shared<SinkStream>(std::move(sink))) {}

  absl::Status Close() override { return FromArrow(writer_->Close()); }

 private:
  absl::Status WriteRows(const arrow::RecordBatch& rows) override {
    if (!writer_) {
      parquet::WriterProperties::Builder options;
      options.compression(arrow::Compression::SNAPPY)->disable_dictionary();
      // Floats seldom repeat, so a dictionary of them costs time for nothing.
      for (const auto& field : rows.schema()->fields()) {
        if (!arrow::is_floating(field->type()->id()))
          options.enable_dictionary(field->name());
      }
      const auto opened =
          parquet::arrow::FileWriter::Open(
              *rows.schema(), arrow::default_memory_pool(), stream_,
              options.build(),
              parquet::ArrowWriterProperties::Builder().store_schema()->build())
              .Value(&writer_);
      if (!opened.ok()) return FromArrow(opened);
    }
    if (!rows.schema()->Equals(*writer_->schema())) {
      return BadInput(
          "the input files differ in their columns' types, which one Parquet "
          "file cannot hold; write CSV, or predict file by file");
    }
    if (group_bytes_ > kGroupBytes) {
      group_bytes_ = 0;
      ABSL_RETURN_IF_ERROR(FromArrow(writer_->NewBufferedRowGroup()));
    }
    group_bytes_ += arrow::util::TotalBufferSize(rows);
    return FromArrow(writer_->WriteRecordBatch(rows));
  }

  // A row group is held in memory until it is whole.
  static constexpr int64_t kGroupBytes = 64 << 20;

  const std::shared_ptr<SinkStream> stream_;
  int64_t group_bytes_ = 0;
  std::unique_ptr<parquet::arrow::FileWriter> writer_;
};

}  // namespace

std::unique_ptr<TableWriter> TableWriter::Parquet(Sink sink) {
  return std::make_unique<ParquetWriter>(std::move(sink));
}

}  // namespace lockstep
