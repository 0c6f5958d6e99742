#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "google/protobuf/message.h"

namespace YAML {  // NOLINT(readability-identifier-naming)
class Node;
}

namespace lockstep {

// Writes YAML into a message, key for key. A bare word picks the case of a
// oneof, and one value stands for a list of one. All errors are
// InvalidArgument, and Locate() says where they are.
class YamlMapper {
 public:
  // `file` names the text in messages.
  absl::Status Load(const std::string& file, const std::string& text,
                    google::protobuf::Message& root);

  // Applies "key.path=value". A list's item is `key[0]` or `key.0`.
  absl::Status Set(std::string_view assignment,
                   google::protobuf::Message& root);

  // Puts the file and line, or "--set", before a message that starts with the
  // path of a key. Returns any other message as it is.
  std::string Locate(std::string_view message) const;

 private:
  using Field = google::protobuf::FieldDescriptor;
  using Message = google::protobuf::Message;

  void Remember(const std::string& path, const YAML::Node& node);
  absl::Status FillMessage(const YAML::Node& node, const std::string& path,
                           Message& message);
  absl::Status FillField(const YAML::Node& node, const std::string& path,
                         const Field* field, Message& message);
  // Sets the field or, if it is a list, adds to it.
  absl::Status FillMap(const YAML::Node& node, const std::string& path,
                       const Field* field, Message& message);
  absl::Status FillValue(const YAML::Node& node, const std::string& path,
                         const Field* field, Message& message);

  std::string file_;
  bool overriding_ = false;
  std::map<std::string, std::string, std::less<>> places_;  // By key path.
  int64_t bytes_ = 0;
};

}  // namespace lockstep
