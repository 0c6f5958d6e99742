// Exports a text model's tokenizer. The ONNX graph takes ids and not text, so
// the tokenizer goes beside it as a file of its own.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "common/formats/model_file.h"

namespace lockstep::client {

// Returns the JSON that Hugging Face's `tokenizers` library loads.
absl::StatusOr<std::string> TokenizerFile(const Model& model);

}  // namespace lockstep::client
