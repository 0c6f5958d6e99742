// Cuts sorted time series into the windows that a network trains on, and splits
// those into training and validation.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/functional/function_ref.h"
#include "common/data/series/series_index.h"
#include "proto/scan.pb.h"

namespace lockstep {

// The examples that some series give, each as the position of its first row.
struct Windows {
  std::vector<int32_t> train;
  std::vector<int32_t> validation;
  v1::WindowCounts counts;
};

// The position from which a series' last `share` of rows is for validation.
int64_t ValidationStart(const Series& series, double share);

// A window is for validation if its labels are in the validation rows, and it
// may then look back on training rows. A window whose labels lie on both sides
// of the split is left out. One that lacks a label is skipped and counted.
Windows CutWindows(const SeriesIndex& index, const v1::WindowOptions& options,
                   double validation_share,
                   absl::FunctionRef<bool(int64_t)> has_label_at);

}  // namespace lockstep
