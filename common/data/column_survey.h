// The first look at a job's training files: which columns are used, which of
// them hold numbers, and which labels there are.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "common/data/data_set.h"

namespace lockstep {

// In one column, and among the labels.
inline constexpr int kMaxCategories = 100'000;

struct Survey {
  struct Feature {
    std::string column;
    bool categorical = false;
  };

  std::vector<std::string> all_columns;
  std::vector<std::string> header;  // See TableFile::RenamedHeader.
  std::vector<Feature> features;
  // A classifier's distinct labels, in no particular order.
  std::vector<std::string> labels;
  int64_t labelled_rows = 0;
  int64_t unlabelled_rows = 0;
};

// A column that mixes numbers with a few words is an error, never categories.
// One without any value is left out. Rows without a label are only counted.
absl::StatusOr<Survey> SurveyColumns(const DataSet& data,
                                     const v1::DataSpec& spec, bool classifier);

inline bool IsLabelled(const Cell& label, bool classifier) {
  return classifier ? !label.text.empty() : label.IsNumber();
}

}  // namespace lockstep
