// Exports a text model's tokenizer. Neither ONNX nor transformers takes text,
// so the tokenizer goes beside the network as a file of its own.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "common/formats/model_file.h"

namespace lockstep::client {

struct TokenizerFile {
  // The name of its text's input, if the model has several texts.
  std::string input;
  // For its name: ".tokenizer.json", or ".INPUT.tokenizer.json".
  std::string ending;
  // The JSON that Hugging Face's `tokenizers` library loads.
  std::string contents;
};

// One for each of the model's texts.
absl::StatusOr<std::vector<TokenizerFile>> TokenizerFiles(const Model& model);

}  // namespace lockstep::client
