// Reads a batch's labels and weights as the file has them. label_encoder.h then
// turns the labels into floats.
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

// The rows of a batch that have their labels. It points into the batch.
struct Labels {
  std::vector<int> rows;
  // [rows, labels]: a regression's numbers, or else the names of classes. A
  // one-hot vector names its class by the index.
  std::vector<double> numbers;
  std::vector<std::string_view> names;
  std::vector<PlacedTexts> units;  // For each label of a regression.
  // The words, such as NA, that were taken as missing and may be classes.
  PlacedTexts doubtful;
  // What `names` point into, besides the batch.
  std::list<std::string> indices;
  std::list<Batch> columns;
};

// Reads the batch's first `count` columns, and leaves out a row that lacks any
// of them. A doubtful word is a label if it is one of the `classes`.
absl::StatusOr<Labels> ReadLabels(Batch& batch, bool classifier, int count,
                                  const CategoryIndex* classes = nullptr);

// The rows' weights. Fails for one that is missing or negative. The result
// lasts until the batch is next read.
absl::StatusOr<absl::Span<const double>> ReadWeights(Batch& batch, int column,
                                                     Rows rows);

// Fails if a `doubtful` word stands among classes that are words too. "NA" may
// then be North America, and only the user can say.
absl::Status CheckDoubtfulLabels(const PlacedTexts& doubtful,
                                 const ValueCounts& classes);

// Whether "Yes" and "yes" are one class. They are, unless the job turns that
// off, or lists two classes that would then be one.
bool MergesClassSpellings(const v1::DataSpec& spec);

// The same labels in less memory: if the first column holds vectors, each
// becomes its number or its class's index.
absl::StatusOr<Batch> WithoutVectors(Batch& batch, bool classifier);

}  // namespace lockstep
