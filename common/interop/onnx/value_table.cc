#include "common/interop/onnx/value_table.h"

#include <algorithm>
#include <memory>
#include <numeric>

#include "absl/status/status_macros.h"
#include "common/graph/executor.h"
#include "common/kernels/buffer.h"
#include "common/kernels/cpu/cpu_device.h"

namespace lockstep::client {

absl::Status ValueTable::Compute(const std::vector<graph::Value>& values,
                                 const HostWeights& weights) {
  if (values.empty()) return absl::OkStatus();
  graph::Bindings bindings = {weights.bindings};
  int64_t floats = 0;
  for (const graph::Value value : values) {
    bindings.outputs.push_back(
        {value, static_cast<int>(weights.arrays.size()), floats});
    offsets_[value.id()] = floats;
    floats += value.count();
  }
  // A small model file can describe far more than it holds.
  ABSL_RETURN_IF_ERROR(OnnxGraph::CheckBytes(floats * int64_t{sizeof(float)}));
  computed_.resize(floats);
  std::vector<float*> arrays;
  arrays.reserve(weights.arrays.size() + 1);
  // A program writes only to its outputs.
  for (const float* array : weights.arrays)
    arrays.push_back(const_cast<float*>(array));
  arrays.push_back(computed_.data());

  const graph::Program program = Compile(values[0].graph(), bindings);
  const std::unique_ptr<Device> device = NewCpuDevice(1);
  const graph::Chunks chunks;
  const Buffer<float> workspace(*device, chunks.WorkspaceFloats(program));
  ABSL_RETURN_IF_ERROR(device->Wait());
  // With no output that has rows, all steps are in the program's last part.
  graph::Executor(*device, program, chunks)
      .RunAfter({arrays, workspace.data()});
  return device->Wait();
}

absl::Span<const float> ValueTable::Elements(graph::Value value) const {
  return absl::MakeSpan(computed_).subspan(offsets_.at(value.id()),
                                           value.count());
}

OnnxValue ValueTable::Get(graph::Value value) {
  OnnxValue& tensor = tensors_[{value.id(), ""}];
  if (tensor.empty()) tensor = onnx_.Floats(value.shape(), Elements(value));
  return tensor;
}

OnnxValue ValueTable::Aligned(graph::Value value, int rank) {
  OnnxValue tensor = Get(value);
  if (!value.has_rows() || value.rank() == rank) return tensor;
  // ONNX would add the missing axes before the rows.
  Shape axes(rank - value.rank());
  std::iota(axes.begin(), axes.end(), 1);
  return onnx_.Op("Unsqueeze", {tensor, onnx_.Integers(axes)});
}

OnnxValue ValueTable::Arranged(
    graph::Value value, const std::string& form, const Shape& shape,
    absl::FunctionRef<std::vector<float>(absl::Span<const float>)> arrange) {
  OnnxValue& tensor = tensors_[{value.id(), form}];
  if (tensor.empty()) tensor = onnx_.Floats(shape, arrange(Elements(value)));
  return tensor;
}

}  // namespace lockstep::client
