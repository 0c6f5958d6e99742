#pragma once

#include <deque>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "common/data/batch.h"

namespace lockstep {

// The rows of a batch that have a label. It lasts as long as the batch does.
struct Labels {
  std::vector<int> rows;
  // For each of `rows`: a regression's number, or a class's name. A one-hot
  // vector names the class by its index.
  std::vector<float> numbers;
  std::vector<std::string_view> names;
  std::deque<std::string> indices;  // What such names point to.
};

// From the batch's first column.
absl::StatusOr<Labels> ReadLabels(Batch& batch, bool classifier);

// The same labels in less memory, with each vector as its number.
absl::StatusOr<Batch> WithoutVectors(Batch& batch, bool classifier);

}  // namespace lockstep
