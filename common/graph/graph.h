// The static graph of ops that every model is. ops.h has the functions that add
// nodes, gradients.h differentiates a graph, and program.h compiles one to run.
#pragma once

#include <cstdint>
#include <deque>
#include <vector>

#include "absl/status/statusor.h"
#include "common/base/shape.h"

namespace lockstep::graph {

class Graph;
struct Node;
struct Op;

// The most axes in a value's shape.
inline constexpr int kMaxRank = 32;

// Which rows a value may depend on. The graph refuses any node that would let
// a bit depend on how the lanes are spread over workers.
enum class Scope {
  // No rows: the weights, and expressions of them. Every worker has the same.
  kReplicated,
  // One for each row. It sees other rows only through values of kBatch.
  kRow,
  // One for each row, and it may depend on the other rows of that row's lane.
  kLane,
  // A sum over only the lanes that a worker holds. Nothing but AllReduce may
  // read it, since anything else would see which those are.
  kLaneSum,
  // It depends on the whole batch, through an AllReduce, and every worker has
  // the same. If rows read it, the workers must exchange its sums in the middle
  // of a step, and cannot take their rows in chunks.
  kBatch,
};

// Says that a value has no padding: it holds one element of its shape for each
// token of each row, end to end. Every op then treats a token as it would a
// row.
struct Packing {
  int lengths = -1;    // The id of the value with each row's number of tokens.
  int64_t length = 0;  // The most tokens in a row, or 0 if it is not packed.

  explicit operator bool() const { return length > 0; }
  bool operator==(const Packing&) const = default;
};

struct Type {
  Shape shape;  // Of one row, if it has rows. Every element is a float.
  Scope scope = Scope::kReplicated;
  Packing packing;

  bool has_rows() const {
    return scope == Scope::kRow || scope == Scope::kLane;
  }
};

// A result of a node. It is a handle, which lasts as long as its graph.
class Value {
 public:
  Value() = default;
  explicit operator bool() const { return graph_ != nullptr; }
  bool operator==(const Value&) const = default;

  Graph& graph() const { return *graph_; }
  // Values are numbered from 0, in the order in which they were added.
  int id() const { return id_; }
  const Node& node() const;
  // Another result of the same node.
  Value Sibling(int output) const;

  const Type& type() const;
  const Shape& shape() const { return type().shape; }
  Scope scope() const { return type().scope; }
  bool has_rows() const { return type().has_rows(); }
  int rank() const { return static_cast<int>(shape().size()); }
  // Negative axes count from the end. An axis that is absent has the size 1.
  int64_t size(int axis) const;
  int64_t count() const { return ElementCount(shape()); }

  const Packing& packing() const { return type().packing; }
  // The most elements that it has for one row, packed or not.
  int64_t room() const { return count() * (packing() ? packing().length : 1); }

 private:
  friend class Graph;
  Value(Graph* graph, int id) : graph_(graph), id_(id) {}

  Graph* graph_ = nullptr;
  int id_ = -1;
};

// A node's settings. ops.h says what they mean for each op.
struct Attributes {
  std::vector<int64_t> integers;
  float number = 0;
};

struct Node {
  const Op* op = nullptr;
  std::vector<Value> inputs;
  Attributes attributes;
  // The first is the result. Any others are for the op's own gradient.
  std::vector<Value> outputs;
  int id = 0;  // Its place in Graph::nodes().
};

// Nodes can only be added, and each reads only earlier ones, so a graph has no
// cycle and nodes() is an order in which to run it. It holds no tensor, which
// makes building one a cheap way to check shapes.
class Graph {
 public:
  Graph() = default;
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;

  // A value that the caller of a program supplies. Its scope is kReplicated or
  // kRow.
  Value Input(const Type& type);

  // Returns the new node's result. It is InvalidArgument, and adds nothing, if
  // the inputs' shapes or scopes or the attributes do not fit the op, or if a
  // result would be too large. Any input is safe to try.
  absl::StatusOr<Value> TryAdd(const Op& op, std::vector<Value> inputs,
                               Attributes attributes = {});

  // The same, but a failure is kept in status() and gives a stand-in. So a
  // layer can add many nodes, and its caller checks once.
  Value Add(const Op& op, std::vector<Value> inputs,
            Attributes attributes = {});

  // The first failure. A graph that has one must not be compiled.
  const absl::Status& status() const { return status_; }
  void Fail(const absl::Status& failure) { status_.Update(failure); }

  const std::deque<Node>& nodes() const { return nodes_; }
  Value value(int id) { return {this, id}; }
  int value_count() const { return static_cast<int>(values_.size()); }

 private:
  friend class Value;

  struct Result {
    Type type;
    const Node* node;
  };

  Value Append(Node node, const std::vector<Shape>& shapes, Scope scope,
               Packing packing = {});

  std::deque<Node> nodes_;
  std::deque<Result> values_;
  absl::Status status_;
};

// For each node, whether any of `values` depends on it. The rest is dead code.
std::vector<bool> NodesBehind(const Graph& graph,
                              const std::vector<Value>& values);

}  // namespace lockstep::graph
