// Reads a batch's labels and weights as the file has them. label_encoder.h then
// turns the labels into floats.
#pragma once

#include <list>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "common/data/batch/batch.h"
#include "common/data/batch/list_cells.h"
#include "common/data/cells/categories.h"
#include "common/data/spec/data_config.h"
#include "common/data/statistics/value_counts.h"

namespace lockstep {

// How the labels of one output are read.
struct LabelSource {
  int columns = 0;  // None if it learns from the inputs alone.
  bool has_classes = false;
  v1::Label::Range range = v1::Label::RANGE_ANY;
  // If set, a doubtful word is a label if it is one of these.
  const CategoryIndex* classes = nullptr;
  LabelLists lists;
};

std::vector<LabelSource> LabelSources(const DataConfig& config);

// One column's labels, in the rows that have all those of its output.
struct LabelValues {
  int column = 0;  // In the batch.
  // Numbers are [rows, ...shape], and a single number has an empty shape.
  Shape shape;
  std::vector<double> numbers;
  PlacedTexts units;
  // Or else the names of classes. A one-hot vector names its class by the
  // index.
  std::vector<std::string_view> names;
  // Under LabelLists: where the names of each row end, and how many cells were
  // more than a plain name. A word without a tag has an empty name.
  std::vector<size_t> ends;
  int64_t list_rows = 0;

  // Those of the output's row i, under LabelLists.
  absl::Span<const std::string_view> NamesOf(size_t i) const {
    const size_t begin = i == 0 ? 0 : ends[i - 1];
    return absl::MakeConstSpan(names).subspan(begin, ends[i] - begin);
  }
};

struct OutputLabels {
  std::vector<int> rows;  // Those that have all its labels.
  std::vector<LabelValues> columns;
  // The words, such as NA, that were taken as missing and may be classes.
  PlacedTexts doubtful;
};

// The labels of a batch. It points into the batch.
struct Labels {
  std::vector<int> rows;  // Those that have the labels of some output.
  std::vector<OutputLabels> outputs;
  // What the names point into, besides the batch.
  std::list<std::string> indices;
  std::list<Batch> columns;
  std::list<ListCells> lists;
};

// Reads a batch that starts with the columns of the `sources`. An array with a
// missing entry counts as missing. Fails for a number outside its range.
absl::StatusOr<Labels> ReadLabels(Batch& batch,
                                  absl::Span<const LabelSource> sources);

// For a label whose shape is not that of the `others` in its column.
absl::Status LabelShapeError(std::string_view place, const Shape& shape,
                             const Shape& others);

// The rows' weights. Fails for one that is missing or negative. The result
// lasts until the batch is next read.
absl::StatusOr<absl::Span<const double>> ReadWeights(Batch& batch, int column,
                                                     Rows rows);

// Whether a person may mean this word for a missing value as a class.
bool MayBeClass(std::string_view word);

// Fails if a `doubtful` word stands among classes that are words too. "NA" may
// then be North America, and only the user can say.
absl::Status CheckDoubtfulLabels(const PlacedTexts& doubtful,
                                 const ValueCounts& classes);

// Whether "Yes" and "yes" are one class. They are, unless the job turns that
// off, or lists two classes that would then be one.
bool MergesClassSpellings(const v1::DataSpec& spec, const v1::Output& output);

// The same labels in less memory: each one-hot vector that names a class
// becomes that class's index.
absl::StatusOr<Batch> WithoutOneHots(Batch batch,
                                     absl::Span<const LabelSource> sources);

}  // namespace lockstep
