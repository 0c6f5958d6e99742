#pragma once

#include <cstdint>
#include <vector>

#include "common/nn/shape.h"
#include "proto/plan.pb.h"

namespace lockstep {

// The network's input for one row: that of a lone array, or else flat.
Shape InputShape(const v1::Encoding& encoding);

// Rows are kept packed, with each one-hot as its index (-1 for all zeros), so
// that a column with many categories costs no memory or disk. The features come
// first, then the label, and then the weight if there is one.
class RowLayout {
 public:
  RowLayout(const v1::Encoding& encoding, bool weight);

  int64_t input_width() const { return input_width_; }
  int64_t width() const { return label() + 1 + has_weight_; }
  int64_t offset(int feature) const { return offsets_[feature]; }
  int64_t label() const { return offsets_.back(); }
  bool has_weight() const { return has_weight_; }
  int64_t weight() const { return label() + 1; }

  // Writes input_width() values.
  void Unpack(const float* packed, float* input) const;

 private:
  // So many values to copy, and then a one-hot of that width, if not 0.
  struct Stretch {
    int64_t plain = 0;
    int64_t one_hot = 0;
  };

  bool has_weight_;
  int64_t input_width_ = 0;
  std::vector<int64_t> offsets_ = {0};
  std::vector<Stretch> stretches_ = {{}};
};

}  // namespace lockstep
