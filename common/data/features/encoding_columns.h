// Which of a table's columns an encoding reads, and for what.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "proto/plan.pb.h"

namespace lockstep {

// The columns of the features, and then those of the text.
std::vector<std::string> FeatureColumns(const v1::Encoding& encoding);

std::vector<std::string> LabelColumns(const v1::Encoding& encoding);

// The columns that put rows into series: those of group_by, then of order_by.
std::vector<std::string> KeyColumns(const v1::WindowEncoding& window);

// All that a reader asks of a file besides the labels: the FeatureColumns(),
// the `weight` column unless that is empty, and the KeyColumns(). A column may
// be there twice.
std::vector<std::string> ValueColumns(const v1::Encoding& encoding,
                                      const std::string& weight);

// The label that the network's output `index` predicts. Under a window, the
// labels repeat for each step of the horizon.
inline const v1::Label& LabelAt(const v1::Encoding& encoding, int64_t index) {
  index %= 1 + encoding.more_labels_size();
  return index == 0 ? encoding.label() : encoding.more_labels(index - 1);
}

inline std::vector<std::string> Names(const v1::Categories& categories) {
  return {categories.values().begin(), categories.values().end()};
}

}  // namespace lockstep
