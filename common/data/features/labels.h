#pragma once

#include <list>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "common/data/batch/batch.h"
#include "common/data/cells/categories.h"
#include "common/data/statistics/value_counts.h"

namespace lockstep {

// The rows of a batch that have a label. It lasts as long as the batch does.
struct Labels {
  std::vector<int> rows;
  // For each of `rows`, each label: a regression's number, or a class's name. A
  // one-hot vector names the class by its index.
  std::vector<double> numbers;
  std::vector<std::string_view> names;
  std::vector<PlacedTexts> units;  // For each label of a regression.
  // The words, such as NA, that were taken for gaps and may be classes.
  PlacedTexts doubtful;
  // What the names point into, besides the batch.
  std::list<std::string> indices;
  std::list<Batch> columns;
};

// From the batch's first `count` columns. A row must have them all. A doubtful
// word is a label if it is one of the `classes`.
absl::StatusOr<Labels> ReadLabels(Batch& batch, bool classifier, int count,
                                  const CategoryIndex* classes = nullptr);

// Fails if a `doubtful` word stands among classes that are words too.
absl::Status CheckGapWords(const PlacedTexts& doubtful,
                           const ValueCounts& classes);

// Unless the job turns that off, or lists two classes that it would merge.
bool MergesClassSpellings(const v1::DataSpec& spec);

// The same labels in less memory, with each vector as its number.
absl::StatusOr<Batch> WithoutVectors(Batch& batch, bool classifier);

}  // namespace lockstep
