#include "common/interop/huggingface/tensor_map.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "absl/status/status_macros.h"
#include "absl/strings/str_replace.h"
#include "arrow/util/float16.h"
#include "common/base/messages.h"
#include "common/base/pages.h"

namespace lockstep {
namespace {

// Calls visit(index in the part, index in the whole) for each element.
template <typename Visit>
void ForEachElement(const MappedTensor& mapped, int64_t part, Visit visit) {
  const int64_t all_outputs = mapped.shape.back();
  const int64_t outputs = all_outputs / std::ssize(mapped.parts);
  const int64_t rows = ElementCount(mapped.shape) / all_outputs;
  const bool kernel = mapped.layout == MappedTensor::kKernel;
  const int64_t inputs = kernel ? mapped.shape.end()[-2] : rows;
  const int64_t window = rows / inputs;
  for (int64_t row = 0; row < rows; ++row) {
    const int64_t first =
        kernel ? row % inputs * window + row / inputs : row * outputs;
    for (int64_t j = 0; j < outputs; ++j) {
      visit(first + j * (kernel ? rows : 1),
            row * all_outputs + part * outputs + j);
    }
  }
}

}  // namespace

Shape MappedTensor::PartShape() const {
  Shape own = shape;
  own.back() /= std::ssize(parts);
  if (layout == kSame) return own;
  std::reverse(own.begin(), own.end() - 2);
  std::ranges::reverse(own);
  return own;
}

absl::StatusOr<TorchWeights> TorchWeights::Open(ModelFiles& files,
                                                std::string_view prefix) {
  ABSL_ASSIGN_OR_RETURN(const auto path, files.PathOf("model.safetensors"));
  if (!path) {
    return BadInput(
        "it has no model.safetensors; load it in Python, save it with "
        "save_pretrained(max_shard_size=\"50GB\"), and name that folder");
  }
  TorchWeights weights;
  ABSL_ASSIGN_OR_RETURN(weights.file_, OpenLocalFile(*path));
  absl::StatusOr<Safetensors> parsed = Safetensors::Parse(weights.bytes());
  if (!parsed.ok()) {
    return BadInput("cannot use %s: %s; get the file again", *path,
                    parsed.status().message());
  }
  weights.contents_ = *std::move(parsed);
  for (Safetensors::Tensor& tensor : weights.contents_.tensors) {
    if (tensor.name.starts_with(prefix)) tensor.name.erase(0, prefix.size());
    // Old models have these names.
    absl::StrReplaceAll({{".gamma", ".weight"}, {".beta", ".bias"}},
                        &tensor.name);
  }
  return weights;
}

const Shape* TorchWeights::ShapeOf(std::string_view name) const {
  const Safetensors::Tensor* const tensor = contents_.Find(name);
  return tensor ? &tensor->shape : nullptr;
}

absl::StatusOr<std::vector<float>> TorchWeights::Read(
    const MappedTensor& mapped) const {
  std::vector<float> whole;
  for (int64_t part = 0; part < std::ssize(mapped.parts); ++part) {
    ABSL_ASSIGN_OR_RETURN(std::vector<float> values,
                          ReadPart(mapped.parts[part], mapped.PartShape()));
    if (mapped.layout == MappedTensor::kSame && mapped.parts.size() == 1)
      return values;
    whole.resize(ElementCount(mapped.shape));
    ForEachElement(mapped, part,
                   [&](int64_t own, int64_t at) { whole[at] = values[own]; });
  }
  return whole;
}

absl::StatusOr<std::vector<float>> TorchWeights::ReadPart(
    const std::string& name, const Shape& shape) const {
  const Safetensors::Tensor* const tensor = contents_.Find(name);
  if (!tensor)
    return BadInput("its model.safetensors lacks the tensor %s", name);
  const bool half = tensor->type == "F16" || tensor->type == "BF16";
  if (!half && tensor->type != "F32") {
    return BadInput(
        "its tensor %s is %s; use a copy of the model in float32, float16 or "
        "bfloat16, which is not quantised",
        name, Printable(tensor->type));
  }
  // Of a longer embedding table, only the first rows are read.
  Shape found = tensor->shape;
  if (name.ends_with("_embeddings.weight") && !found.empty())
    found[0] = std::min(found[0], shape[0]);
  if (found != shape ||
      std::ssize(tensor->bytes) / (half ? 2 : 4) < ElementCount(shape)) {
    return BadInput(
        "its tensor %s has the shape %s, where its other files call for %s",
        name, ShapeText(tensor->shape), ShapeText(shape));
  }
  std::vector<float> values(ElementCount(shape));
  if (!half) {
    tensor->bytes.copy(reinterpret_cast<char*>(values.data()),
                       values.size() * sizeof(float));
  }
  const bool bfloat = tensor->type == "BF16";
  for (size_t i = 0; half && i < values.size(); ++i) {
    uint16_t bits = 0;
    std::memcpy(&bits, &tensor->bytes[2 * i], sizeof(bits));
    values[i] = bfloat ? std::bit_cast<float>(uint32_t{bits} << 16)
                       : arrow::util::Float16::FromBits(bits).ToFloat();
  }
  if (AllFinite(values)) return values;
  return BadInput("its tensor %s holds a value that is not a finite number",
                  name);
}

void AddOwned(const std::string& name, const Shape& shape,
              std::vector<float> values, Safetensors& file) {
  const auto owner =
      std::make_shared<const std::vector<float>>(std::move(values));
  file.Add(name, shape, *owner, owner);
}

void AddTorchTensors(const MappedTensor& mapped, const float* values,
                     Safetensors& file) {
  const Shape shape = mapped.PartShape();
  for (int64_t part = 0; part < std::ssize(mapped.parts); ++part) {
    std::vector<float> own(ElementCount(shape));
    ForEachElement(mapped, part,
                   [&](int64_t i, int64_t at) { own[i] = values[at]; });
    AddOwned(mapped.parts[part], shape, std::move(own), file);
  }
}

}  // namespace lockstep
