#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "google/protobuf/message.h"

namespace lockstep {

// Every error about a job's key reads "<path>: <problem>", with a path such as
// model[2].dense.units, so that whoever has the file can add the line.
std::string KeyPath(std::string_view parent, std::string_view key);

std::vector<std::string> KeyNames(const google::protobuf::Descriptor& type);

// Enforces the annotations of proto/rules.proto on `message` and all below it.
absl::Status CheckKeyRules(const google::protobuf::Message& message,
                           const std::string& path = "");

}  // namespace lockstep
