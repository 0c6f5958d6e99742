// A graph with all that a test needs to run it: a batch, the inputs' values,
// an objective, and the values to look at.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "common/base/lanes.h"
#include "common/base/packed_row.h"
#include "common/base/random.h"
#include "common/graph/gradients.h"
#include "common/graph/graph.h"

namespace lockstep::graph::test {

// One seeded number after another.
class Draws {
 public:
  explicit Draws(uint64_t seed) : random_(seed, Random::kWeights) {}

  uint64_t Bits() { return random_.Bits(next_++); }
  // Both ends are included.
  int Between(int64_t low, int64_t high) {
    return static_cast<int>(low + random_.Below(next_++, high - low + 1));
  }
  bool OneIn(int count) { return Between(1, count) == 1; }
  float Signed() { return random_.Signed(next_++); }
  template <typename T>
  T From(const std::vector<T>& choices) {
    return choices[Between(0, std::ssize(choices) - 1)];
  }

 private:
  Random random_;
  uint64_t next_ = 0;
};

// The elements of a value. If it has rows, they are the whole batch's, lane
// after lane.
using Floats = std::vector<float>;

struct Example {
  struct Input {
    Value value;
    Floats data;
    bool differentiable = false;
    Value gradient;     // Set by Differentiate().
    Value replacement;  // An output that takes its place, if any.
  };

  // `phase` is as in LaneLayout.
  Example(uint64_t seed, int lanes, int64_t rows, int phase = 0);

  // These two are differentiable, and random in [-1, 1).
  Value Rows(const Shape& shape) { return Variable({shape, Scope::kRow}); }
  Value Weights(const Shape& shape) { return Variable({shape}); }
  Value Variable(const Type& type);
  // The others are not.
  Value Given(const Type& type, Floats data);
  Value Noise(const Type& type);
  // Rows of whole numbers. Both ends are included.
  Value Ids(const Shape& shape, int64_t low, int64_t high);
  Value Packed(const std::vector<PackedSegment>& segments);

  // Makes `value` an output, and a term of the objective with random weights.
  void Minimize(Value value);
  // Adds the gradients of all differentiable inputs.
  void Differentiate();

  // The outputs, then the gradients, then the replacements.
  std::vector<Value> Results() const;
  // How many elements the value has in the whole batch.
  int64_t SizeOf(const Type& type) const;
  // The batch and every node, for a failure's message.
  std::string Text() const;

  Draws draws;
  LaneLayout batch;  // It holds all lanes.
  std::vector<uint64_t> row_keys;
  Graph graph;
  std::vector<Input> inputs;
  std::vector<Objective> terms;
  std::vector<Value> outputs;
};

}  // namespace lockstep::graph::test
