#include "common/tensors/encoder_file.h"

#include <algorithm>

#include "absl/status/status_macros.h"

namespace lockstep {

std::string MakeEncoderFile(Safetensors contents) {
  for (Safetensors::Tensor& tensor : contents.tensors)
    tensor.name.insert(0, kEncoderPrefix);
  return EncoderFileIn(contents);
}

std::string EncoderFileIn(const Safetensors& model) {
  Safetensors file;
  file.tensors = model.tensors;
  std::erase_if(file.tensors, [](const Safetensors::Tensor& tensor) {
    return !tensor.name.starts_with(kEncoderPrefix);
  });
  std::ranges::sort(file.tensors, {}, &Safetensors::Tensor::name);
  return file.tensors.empty() ? "" : file.Serialize();
}

absl::Status AddEncoderTensors(std::string_view encoder, Safetensors& model) {
  ABSL_ASSIGN_OR_RETURN(const Safetensors added, Safetensors::Parse(encoder));
  model.tensors.insert(model.tensors.end(), added.tensors.begin(),
                       added.tensors.end());
  return absl::OkStatus();
}

}  // namespace lockstep
