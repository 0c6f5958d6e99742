#pragma once

#include <optional>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "proto/plan.pb.h"

namespace lockstep::client {

// The path of one of a model's files, or nothing if it has none of that name.
using ModelFiles = absl::FunctionRef<absl::StatusOr<std::optional<std::string>>(
    const std::string&)>;

// Reads a Hugging Face model's settings as sentence-transformers does, and
// applies the job's. Returns the vocabulary, a token on each line. What
// lockstep cannot compute is InvalidArgument, by name.
absl::StatusOr<std::string> ReadEncoderSettings(ModelFiles files,
                                                const v1::TextOptions& job,
                                                v1::Encoder& settings);

}  // namespace lockstep::client
