// Where a network finds each of its inputs, and each output its labels, in the
// arrays that RowLayout::Fill() writes.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "common/base/id_layout.h"
#include "common/base/shape.h"
#include "proto/plan.pb.h"

namespace lockstep {

// The inputs lie side by side on the last axis of InputShape(), in the job's
// order. An input that is alone has that whole shape.
struct NetworkInput {
  std::string name;
  int64_t first = 0;  // On that axis.
  // Before the job's `shape` gives it another. A window's length comes first.
  // Ids are [columns], or [columns, bag].
  Shape shape;
  IdLayout ids;
  // For an input that `pretrained` layers read, one of these points into the
  // encoding.
  const v1::Encoder* text_model = nullptr;
  const v1::ResNet* image_model = nullptr;
};

std::vector<NetworkInput> NetworkInputs(const v1::Encoding& encoding);

// How many tokens a row of the text has, with the special ones and the padding.
int64_t TokenSteps(const v1::TextEncoding& text);

// The part of an example's labels that one output predicts. The outputs' parts
// lie end to end. Within one, the steps of a window's horizon come in order,
// and each has the values of `labels` in order. All of a part is NaN if the row
// lacks it, which only a job with several outputs allows.
struct Target {
  std::vector<const v1::Label*> labels;  // They point into the encoding.
  int64_t first = 0;
  int64_t count = 0;
};

// Of the labels, it needs only their outputs and shapes.
std::vector<Target> TargetsOf(const v1::Encoding& encoding);

// Whether the labels of an encoding that came from a file are safe to use. Its
// columns must be sound.
bool HasSoundLabels(const v1::Encoding& encoding);

}  // namespace lockstep
