// Parses a job's YAML, and its --set overrides, into a Protobuf message. It
// works by reflection, so a new field in proto/job.proto is a new key at once.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "common/job/key_locations.h"
#include "google/protobuf/message.h"

namespace YAML {  // NOLINT(readability-identifier-naming)
class Node;
}

namespace lockstep {

// Each YAML key sets the field of that name. A bare word picks the case of a
// oneof, and one value stands for a list of one. It checks only types: see
// key_rules.h for the rest. All errors are InvalidArgument.
class YamlMapper {
 public:
  // Reads the YAML `text`, which messages call `file`. Call it before any
  // Set().
  absl::Status Load(const std::string& file, const std::string& text,
                    google::protobuf::Message& root);

  // Applies "key.path=value". A list's item is `key[0]` or `key.0`.
  absl::Status Set(std::string_view assignment,
                   google::protobuf::Message& root);

  // Where each key so far was written, including one that caused an error.
  const KeyLocations& locations() const { return locations_; }

 private:
  using Field = google::protobuf::FieldDescriptor;
  using Message = google::protobuf::Message;

  void Remember(const std::string& path, const YAML::Node& node);
  absl::Status FillMessage(const YAML::Node& node, const std::string& path,
                           Message& message);
  absl::Status FillField(const YAML::Node& node, const std::string& path,
                         const Field* field, Message& message);
  // For a list with the rule as_map.
  absl::Status FillSplit(const YAML::Node& node, const std::string& path,
                         Message& data);
  absl::Status FillMap(const YAML::Node& node, const std::string& path,
                       const Field* field, Message& message);
  // Sets the field or, if it is a list, adds to it.
  absl::Status FillValue(const YAML::Node& node, const std::string& path,
                         const Field* field, Message& message);

  std::string file_;
  bool overriding_ = false;
  KeyLocations locations_;
  int64_t expanded_bytes_ = 0;
};

}  // namespace lockstep
