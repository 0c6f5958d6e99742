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

// A window is for validation if its labels are, and may then look back on
// training rows. One whose labels lie on both sides is left out, and one that
// lacks a label is skipped and counted.
Windows CutWindows(const SeriesIndex& index, const v1::WindowOptions& options,
                   double validation_share,
                   absl::FunctionRef<bool(int64_t)> has_label_at);

}  // namespace lockstep
