#pragma once

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "common/tensors/safetensors.h"

namespace lockstep {

// An encoder's file is safetensors without metadata, whose tensors are sorted
// by name and all start with this. A model file holds the same ones after its
// own. docs/formats.md lists them.
inline constexpr std::string_view kEncoderPrefix = "encoder/";

// Takes tensors without the prefix, in any order.
std::string MakeEncoderFile(Safetensors contents);
// Empty if the model or checkpoint has no such tensors.
std::string EncoderFileIn(const Safetensors& model);
// Adds them to a model or checkpoint that has none.
absl::StatusOr<std::string> WithEncoder(std::string_view model,
                                        std::string_view encoder);

}  // namespace lockstep
