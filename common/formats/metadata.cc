#include "common/formats/metadata.h"

#include "absl/status/status_macros.h"
#include "absl/strings/numbers.h"
#include "common/base/digest.h"
#include "common/base/messages.h"
#include "google/protobuf/json/json.h"

namespace lockstep {

absl::Status PutJson(const google::protobuf::Message& message,
                     const std::string& key, Safetensors& file) {
  std::string& json = file.metadata[key];
  ABSL_RETURN_IF_ERROR(google::protobuf::json::MessageToJsonString(
      message, &json, {.preserve_proto_field_names = true}));
  file.metadata[key + "_checksum"] = Digest(json);
  return absl::OkStatus();
}

absl::Status GetJson(const Safetensors& file, const std::string& key,
                     google::protobuf::Message& message) {
  if (Digest(file.Metadata(key)) != file.Metadata(key + "_checksum"))
    return BadInput("its description is damaged");
  const absl::Status parsed =
      google::protobuf::json::JsonStringToMessage(file.Metadata(key), &message);
  if (parsed.ok()) return absl::OkStatus();
  return BadInput(
      "it uses something that this lockstep does not know (%s); upgrade "
      "lockstep",
      parsed.message());
}

absl::Status CheckVersion(const Safetensors& file, const std::string& key,
                          int newest) {
  int version = 0;
  if (!absl::SimpleAtoi(file.Metadata(key), &version))
    return BadInput("its description is damaged");
  if (version <= newest) return absl::OkStatus();
  return BadInput(
      "its format is version %d and this lockstep reads up to %d; upgrade "
      "lockstep",
      version, newest);
}

}  // namespace lockstep
