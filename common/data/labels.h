#pragma once

#include <list>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "common/data/batch.h"

namespace lockstep {

// The rows of a batch that have a label. It lasts as long as the batch does.
struct Labels {
  std::vector<int> rows;
  // For each of `rows`, each label: a regression's number, or a class's name. A
  // one-hot vector names the class by its index.
  std::vector<float> numbers;
  std::vector<std::string_view> names;
  // What the names point into, besides the batch.
  std::list<std::string> indices;
  std::list<Batch> columns;
};

// From the batch's first `count` columns. A row must have them all.
absl::StatusOr<Labels> ReadLabels(Batch& batch, bool classifier, int count);

// The same labels in less memory, with each vector as its number.
absl::StatusOr<Batch> WithoutVectors(Batch& batch, bool classifier);

}  // namespace lockstep
