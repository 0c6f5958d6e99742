// Reads the configuration files of a Hugging Face model: the sizes of its
// network, its tokenizer and its pooling. encoder_import.cc converts the
// weights.
#pragma once

#include <optional>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "proto/plan.pb.h"

namespace lockstep {

// Returns the local path of one of a model's files, or nothing if the model has
// no file of that name.
using ModelFiles = absl::FunctionRef<absl::StatusOr<std::optional<std::string>>(
    const std::string&)>;

// Fills `settings` as sentence-transformers would read them, and then applies
// the job's own. Returns the vocabulary, with one token on each line. Anything
// that lockstep cannot compute is InvalidArgument, with a message that names
// it.
absl::StatusOr<std::string> ReadEncoderSettings(ModelFiles files,
                                                const v1::TextOptions& job,
                                                v1::Encoder& settings);

}  // namespace lockstep
