// What stands in an ONNX graph for each value of a graph of ops. A value with
// rows is a tensor of floats whose first axis counts them. A value without rows
// is computed on the host, and becomes an initializer.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/types/span.h"
#include "common/graph/program.h"
#include "common/interop/onnx/onnx_graph.h"

namespace lockstep::client {

// Where the inputs without rows lie on the host.
struct HostWeights {
  std::vector<graph::Binding> bindings;
  std::vector<const float*> arrays;
};

class ValueTable {
 public:
  // `rows` is any tensor whose first axis counts the rows.
  ValueTable(OnnxGraph& onnx, OnnxValue rows)
      : onnx_(onnx), rows_(std::move(rows)) {}

  // Computes values without rows, which must differ. Call it once.
  absl::Status Compute(const std::vector<graph::Value>& values,
                       const HostWeights& weights);

  void Set(graph::Value value, OnnxValue tensor) {
    tensors_[{value.id(), ""}] = std::move(tensor);
  }

  // The value must have been set or computed.
  OnnxValue Get(graph::Value value);
  // The same, ready to be broadcast to a value with rows and `rank` more axes.
  OnnxValue Aligned(graph::Value value, int rank);

  // An initializer that `arrange` makes of a computed value's elements. It is
  // written only once for each value and each name of a `form`.
  OnnxValue Arranged(
      graph::Value value, const std::string& form, const Shape& shape,
      absl::FunctionRef<std::vector<float>(absl::Span<const float>)> arrange);

  OnnxValue RowCount() { return onnx_.SizeOf(rows_, 0); }

 private:
  absl::Span<const float> Elements(graph::Value value) const;

  OnnxGraph& onnx_;
  const OnnxValue rows_;
  std::map<std::pair<int, std::string>, OnnxValue> tensors_;  // By id and form.
  std::vector<float> computed_;
  std::map<int, int64_t> offsets_;  // In `computed_`, by id.
};

}  // namespace lockstep::client
