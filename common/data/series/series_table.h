#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "common/data/features/row_encoder.h"
#include "common/data/series/series_index.h"
#include "common/data/series/windows.h"
#include "common/data/storage/storage.h"

namespace lockstep {

// Fails if that many packed rows pass the limit for memory.
absl::Status CheckSeriesSize(int64_t rows, int64_t width);

// The encoder's columns, and then the keys. One may be both.
std::vector<std::string> SeriesColumns(const v1::WindowEncoding& window,
                                       const RowEncoder& encoder);

// `values` starts with SeriesColumns(). Without `labels`, no row has one.
absl::Status PackSeriesRows(RowEncoder& encoder, Batch& values, Batch* labels,
                            absl::Span<float* const> rows);

// Time series as packed rows, each held once, so that a window is a pointer to
// its first row. The encoding and the encoder must outlive it.
class SeriesTable {
 public:
  SeriesTable(const v1::Encoding& encoding, RowEncoder& encoder)
      : encoder_(encoder),
        window_(encoding.window()),
        index_(window_),
        width_(encoder.layout().width()) {}

  // Reads the planned `files`, which also cover `more_columns`, and sorts them.
  absl::Status Load(const Storage& storage, const v1::JobSpec& job,
                    const v1::DataFiles& files,
                    absl::Span<const std::string> more_columns,
                    const Interrupted& interrupted);

  // See PackSeriesRows().
  absl::Status Add(Batch& values, Batch* labels);
  // Call it once, after the last Add().
  absl::Status Sort();

  const SeriesIndex& index() const { return index_; }
  const float* RowAt(int64_t position) const {
    return &packed_[position * width_];
  }
  Windows Cut(const v1::WindowOptions& options, double validation_share) const;

 private:
  RowEncoder& encoder_;
  const v1::WindowEncoding& window_;
  SeriesIndex index_;
  const int64_t width_;
  std::vector<float> packed_;
};

}  // namespace lockstep
