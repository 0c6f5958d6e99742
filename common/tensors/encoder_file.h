// Moves a pretrained text encoder's tensors into and out of a model file. They
// never change during a run, so a coordinator stores them once, apart from the
// checkpoints, and joins the two when a client fetches a model.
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

// Makes an encoder's file from tensors without the prefix, in any order.
std::string MakeEncoderFile(Safetensors contents);
// Extracts it from a model or checkpoint. The result is empty if that has none.
std::string EncoderFileIn(const Safetensors& model);
// Adds the tensors of an encoder's file to a model or checkpoint that has none.
// They point into `encoder`.
absl::Status AddEncoderTensors(std::string_view encoder, Safetensors& model);

}  // namespace lockstep
