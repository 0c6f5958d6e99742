// Moves a pretrained network's tensors between PyTorch's names and layouts and
// lockstep's. One list serves both directions.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "common/formats/whole_file.h"
#include "common/interop/huggingface/model_files.h"
#include "common/tensors/safetensors.h"

namespace lockstep {

// One of lockstep's tensors.
struct MappedTensor {
  enum Layout {
    kSame,
    // [inputs, outputs] and [height, width, inputs, outputs], which PyTorch has
    // as [outputs, inputs] and [outputs, inputs, height, width].
    kKernel,
  };

  // Of each of its parts, in PyTorch.
  Shape PartShape() const;

  std::string name;
  Shape shape;
  // PyTorch's tensors, which lie side by side on its last axis.
  std::vector<std::string> parts;
  Layout layout = kSame;
};

// A model's model.safetensors.
class TorchWeights {
 public:
  // A model with a head puts `prefix` before the names of the rest.
  static absl::StatusOr<TorchWeights> Open(ModelFiles& files,
                                           std::string_view prefix = "");

  // Null if it has no such tensor.
  const Shape* ShapeOf(std::string_view name) const;
  const std::vector<Safetensors::Tensor>& tensors() const {
    return contents_.tensors;
  }
  std::string_view bytes() const { return ViewOf(file_.bytes); }

  // Fails if a part is absent, has another shape, or is not all finite numbers.
  absl::StatusOr<std::vector<float>> Read(const MappedTensor& mapped) const;

 private:
  absl::StatusOr<std::vector<float>> ReadPart(const std::string& name,
                                              const Shape& shape) const;

  WholeFile file_;
  Safetensors contents_;
};

// Adds a tensor that owns its values.
void AddOwned(const std::string& name, const Shape& shape,
              std::vector<float> values, Safetensors& file);

// Adds PyTorch's tensors for the `values` of one of lockstep's.
void AddTorchTensors(const MappedTensor& mapped, const float* values,
                     Safetensors& file);

}  // namespace lockstep
