#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "common/formats/model_file.h"

namespace lockstep::client {

// A text model's way from a text to ids, as JSON for Hugging Face's
// `tokenizers`.
absl::StatusOr<std::string> TokenizerFile(const Model& model);

}  // namespace lockstep::client
