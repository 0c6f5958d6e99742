// What an op is: a shape rule, a gradient as more nodes, and the kernels that
// compute it. Each file in ops/ defines a few. CONTRIBUTING.md shows how to add
// one.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "common/graph/graph.h"
#include "common/kernels/device.h"

namespace lockstep::graph {

// What a node has to work with when it runs.
struct Call {
  Device& device;
  // 1 for a node without rows. For one that reads or writes packed tokens it is
  // their number, and `lanes.tokens` says which rows they belong to.
  int64_t rows = 1;
  absl::Span<float* const> in;
  absl::Span<float* const> out;
  // Which lanes the rows belong to, and which of them a sum is to cover.
  SummedLanes lanes;
  const uint64_t* row_keys = nullptr;  // One random key for each of `rows`.

  // The work of other nodes that fusion has handed to this one.
  const float* bias = nullptr;
  Activation activation;
  ActivationGradient activation_gradient;
  bool with_bias = false;
  const float* times = nullptr;
};

// Launches a node's kernels. It allocates nothing.
using Launcher = std::function<void(const Call&)>;

// What an op's gradient has to work with.
struct Backward {
  const Node& node;
  Value y;   // The node's result.
  Value dy;  // Its gradient, which has its shape, and rows if it has.
  // An op may leave here what the gradients of several inputs share.
  Value shared;

  Value x(int input) const { return node.inputs[input]; }
};

// The shapes of a node's outputs, or why its inputs and attributes do not fit.
using Shapes = absl::StatusOr<std::vector<Shape>>;

struct Op {
  enum Input { kNone, kAny, kRows, kNoRows };
  static constexpr int kAnyNumber = -1;

  std::string_view name;
  std::array<Input, 5> inputs = {};
  bool variadic = false;  // If so, it takes one or more inputs of any kind.
  int integers = 0;       // How many it has among its attributes.
  // That of the results. By default it is the widest of the inputs' scopes.
  std::optional<Scope> scope;

  // The graph has checked the fields above. This must check all else that the
  // kernels rely on, since the node may come from a model file.
  Shapes (*shapes)(const Node& node) = nullptr;

  // Adds the nodes for the gradient of one input, or returns no value if none
  // flows there. It is called from the last input to the first, for those that
  // need it. Null if the op has no gradient.
  Value (*gradient)(Backward& backward, int input) = nullptr;

  // An op has one of these two. With a `function` it is elementwise: its inputs
  // are broadcast as in NumPy, their gradients are summed back to their shapes,
  // and it runs in a Map kernel with its neighbours.
  std::optional<Function> function;
  Launcher (*lower)(const Node& node) = nullptr;

  // If the result is simply the inputs end to end, from some offset on, returns
  // that offset. The node then costs nothing, if the inputs do lie that way.
  std::optional<int64_t> (*view)(const Node& node) = nullptr;

  // For each of the first outputs, the input whose memory it takes, or 0 for
  // none. Nothing else may read that input.
  std::array<int, 2> overwrites = {};

  // What the launcher can take on from other nodes, with the same bits: adding
  // a bias to the last axis and then an activation; an activation's gradient;
  // in a weight's gradient, the sum of input 1 as one more row; and multiplying
  // its only input by another array.
  bool fuses_activation = false;
  bool fuses_activation_gradient = false;
  bool fuses_bias_gradient = false;
  bool fuses_product = false;

  // Whether a value without rows may have 2^31 elements or more, as a table
  // may. It always may for an op with a `function`.
  bool takes_any_size = false;
};

// A shape rule's verdict: these shapes if `fits`, and otherwise what it needs.
Shapes ShapesIf(bool fits, std::string_view needs, std::vector<Shape> shapes);

// The shape rule of an op whose result is like its first input.
Shapes SameShape(const Node& node);

// `shape` with another size for its last axis.
Shape WithLast(Shape shape, int64_t size);

}  // namespace lockstep::graph
