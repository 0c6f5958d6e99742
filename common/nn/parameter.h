#pragma once

#include <cstdint>
#include <string>

#include "absl/types/span.h"
#include "common/kernels/random.h"
#include "common/nn/shape.h"

namespace lockstep {

// One trainable tensor, named and laid out as in Keras.
struct Parameter {
  enum Initializer {
    kZeros,
    kGlorotUniform,
    kOrthogonal,      // Orthonormal rows; needs no more rows than columns.
    kUnitForgetBias,  // Ones in the second quarter.
  };

  std::string name;
  Shape shape;
  Initializer initializer = kZeros;
  int64_t offset = 0;  // Among the network's weights. Set by Network.
};

void Initialize(const Parameter& parameter, Random random,
                absl::Span<float> values);

}  // namespace lockstep
