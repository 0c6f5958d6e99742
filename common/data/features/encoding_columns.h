// Which of a table's columns an encoding reads, and for what.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/types/span.h"
#include "proto/plan.pb.h"

namespace lockstep {

// The columns of the features, and then those of the texts.
std::vector<std::string> FeatureColumns(const v1::Encoding& encoding);

// Whether the label is read from the data, and takes room in a packed row.
inline bool HasColumn(const v1::Label& label) {
  return !label.has_reconstructs() && !label.has_absent();
}

// Whether a cell has any number of the label's classes. Its shape then has a
// value for each class or, for tags, for each token of the text.
inline bool HasLists(const v1::Label& label) {
  return label.multiple() || label.has_tags_of();
}

// Output by output.
std::vector<const v1::Label*> LabelsOf(const v1::Encoding& encoding);
std::vector<v1::Label*> MutableLabelsOf(v1::Encoding& encoding);

// The columns of those that have one. A column may be there twice.
std::vector<std::string> LabelColumns(const v1::Encoding& encoding);

// The columns that put rows into series: those of group_by, then of order_by.
std::vector<std::string> KeyColumns(const v1::WindowEncoding& window);

// All that a reader asks of a file besides the labels: the FeatureColumns(),
// those `weights` that are not empty, and the KeyColumns(). A column may
// be there twice.
std::vector<std::string> ValueColumns(const v1::Encoding& encoding,
                                      absl::Span<const std::string> weights);

inline std::vector<std::string> Names(const v1::Categories& categories) {
  return {categories.values().begin(), categories.values().end()};
}

}  // namespace lockstep
