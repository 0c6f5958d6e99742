// The entries that model files and checkpoints both keep in their safetensors
// metadata: a description as JSON, and a format version. docs/formats.md lists
// the keys.
#pragma once

#include <string>

#include "absl/status/status.h"
#include "common/tensors/safetensors.h"
#include "google/protobuf/message.h"

namespace lockstep {

// Stores `message` as JSON under `key`, and its checksum beside it.
absl::Status PutJson(const google::protobuf::Message& message,
                     const std::string& key, Safetensors& file);

// Reads it back. Returns InvalidArgument if it is damaged, or has a field that
// this release does not know: ignoring one could change the predictions.
absl::Status GetJson(const Safetensors& file, const std::string& key,
                     google::protobuf::Message& message);

// Returns InvalidArgument unless `key` holds a version of at most `newest`.
absl::Status CheckVersion(const Safetensors& file, const std::string& key,
                          int newest);

}  // namespace lockstep
