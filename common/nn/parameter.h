// A model's weight tensors, and how their initial values are drawn.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/types/span.h"
#include "common/base/id_layout.h"
#include "common/base/random.h"
#include "common/base/shape.h"

namespace lockstep {

// The initial values of a tensor: center + spread * a draw.
struct Initializer {
  enum Kind {
    kConstant,
    kUniform,  // Between -1 and 1.
    kNormal,
    kTruncatedNormal,  // Within two deviations.
    kOrthogonal,       // Orthonormal rows, or columns if those are fewer.
    kUnitForgetBias,   // Ones in the second quarter.
  };
  // With a fan, `spread` is instead the values' variance times that fan.
  enum Fan { kNoFan, kFanIn, kFanAverage };

  Kind kind = kConstant;
  float center = 0;
  float spread = 1;
  Fan fan = kNoFan;
};

inline constexpr Initializer kGlorotUniform = {.kind = Initializer::kUniform,
                                               .fan = Initializer::kFanAverage};

inline constexpr Initializer kOnes = {.center = 1};

// One tensor of a model, named and laid out as in Keras.
struct Parameter {
  // Ends the name of a table [ids, 1] that counts how often training has
  // gathered each of its rows. Such tables come after all other tensors.
  static constexpr char kCountsEnding[] = "/candidate_counts";

  std::string name;
  Shape shape;
  Initializer initializer;
  // The loss gains l1 * sum |w| + l2 * sum w^2.
  float l1 = 0;
  float l2 = 0;
  // If above 0, this many axes at the front are its inputs and the rest its
  // outputs. Otherwise those are its last two, as in a convolution's kernel.
  int fan_in_axes = 0;
  // If there are any, they take the initializer's place.
  std::vector<float> values;
  bool trainable = true;
  // For a table: whether a step leaves alone the rows that its batch lacks, and
  // their slots, whatever the optimizer would do to them.
  bool lazy = false;
  // For a table of `ids`, its columns. A model file does not keep them.
  std::vector<IdRows> id_rows;
  // It scales the optimizer's step, and the weight decay.
  float learning_rate_factor = 1;
  int group = 0;  // Its place among an optimizer's groups, if that has any.
  int64_t offset = 0;      // Among the model's weights. ModelGraph sets it.
  std::string layer_kind;  // As a job spells it. A model file does not keep it.

  bool is_regularized() const { return l1 > 0 || l2 > 0; }
  bool is_counts() const { return name.ends_with(kCountsEnding); }
  std::string LayerName() const { return name.substr(0, name.find('/')); }
  // Whether `word` stands for this tensor, "layer/part/kind": as its whole
  // name, as some parts at its start or its end, or as the kind of its layer.
  bool HasName(std::string_view word) const;
};

// The random stream of a tensor's initial values.
Random InitialDraws(const Parameter& parameter, uint64_t seed);

// Writes the tensor's values from `first` on. An orthogonal matrix and a forget
// gate's bias must be written whole.
void Initialize(const Parameter& parameter, Random random,
                absl::Span<float> values, int64_t first = 0);

}  // namespace lockstep
