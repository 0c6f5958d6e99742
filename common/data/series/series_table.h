// Holds whole time series in memory, sorted, for training and evaluation.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "common/data/features/row_encoder.h"
#include "common/data/series/series_index.h"
#include "common/data/series/windows.h"
#include "common/data/spec/data_config.h"
#include "common/data/spec/data_spec.h"
#include "common/data/storage/storage.h"

namespace lockstep {

// Fails if that many packed rows pass the limit for memory.
absl::Status CheckSeriesSize(int64_t rows, int64_t width);

// The encoder's columns, and then the KeyColumns(). A column may be in both.
std::vector<std::string> SeriesColumns(const v1::WindowEncoding& window,
                                       const RowEncoder& encoder);

// Packs every row of `values`, which starts with SeriesColumns(). Without
// `labels`, no row has one.
absl::Status PackSeriesRows(RowEncoder& encoder, Batch& values, Batch* labels,
                            absl::Span<float* const> rows);

// Time series as packed rows, each held once, so that a window is a pointer to
// its first row. The encoding and the encoder must outlive it. Not thread-safe.
class SeriesTable {
 public:
  SeriesTable(const v1::Encoding& encoding, RowEncoder& encoder)
      : encoder_(encoder),
        index_(encoding.window()),
        width_(encoder.layout().width()) {}

  // Adds all the rows of a planned set, and sorts them.
  absl::Status Load(const Storage& storage, const DataConfig& config,
                    const v1::Plan& plan, DataSet set,
                    const Interrupted& interrupted);

  // See PackSeriesRows().
  absl::Status Add(Batch& values, Batch* labels);
  // Call it once, after the last Add(). It also carries values forward.
  absl::Status Sort();

  const SeriesIndex& index() const { return index_; }
  const float* RowAt(int64_t position) const {
    return &packed_[position * width_];
  }
  Windows Cut(const v1::WindowOptions& options, double validation_share) const;

 private:
  RowEncoder& encoder_;
  SeriesIndex index_;
  const int64_t width_;
  std::vector<float> packed_;
};

}  // namespace lockstep
