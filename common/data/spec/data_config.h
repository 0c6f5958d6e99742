// All that the data code is told about a job. It never sees the layers, the
// loss or the optimizer: common/job/data_needs.h boils them down to this.
#pragma once

#include <cstdint>

#include "proto/job.pb.h"

namespace lockstep {

// Says what to produce from the data. It is cheap to copy, because it only
// refers to `spec`, which must outlive it and whatever is made from it.
struct DataConfig {
  const v1::DataSpec& spec;
  // Whether the labels name classes. Otherwise they are numbers.
  bool labels_are_classes = false;
  // If above 0, the features are ids. They must be whole numbers below this
  // limit, and are not scaled.
  int64_t id_limit = 0;
  // Whether the run may extend an earlier encoding, so that the first pass has
  // to count the categories and words that the encoding lacks.
  bool counts_new_values = false;
  // Decides the validation split and the order of the rows.
  uint64_t seed = 0;

  // The same settings with another spec, such as a copy that lasts longer.
  DataConfig With(const v1::DataSpec& other) const {
    return {other, labels_are_classes, id_limit, counts_new_values, seed};
  }
};

// How often a run will go through its rows. The loader reads no further ahead
// than this, and drops from its cache what no later pass needs.
struct PassCounts {
  int64_t train = 1;
  int64_t validation = 1;
};

}  // namespace lockstep
