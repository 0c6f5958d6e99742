// How the keys and words of a job file map to the names in proto/job.proto, and
// how messages refer to them.
//
// Every error about a key reads "<path>: <problem>", with a path such as
// model[2].dense.units. The rules also run on a coordinator, which has no job
// file, so the client adds the file and line afterwards (key_locations.h).
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "google/protobuf/descriptor.h"

namespace lockstep {

// Joins the two with a dot, unless `parent` is empty.
std::string KeyPath(std::string_view parent, std::string_view key);
// The same for a key as the user wrote it, which may be long or unprintable.
std::string ShownKey(std::string_view parent, std::string_view key);

// The keys of a message, in the order of their declaration.
// False for a field that only the client sets.
bool IsKey(const google::protobuf::FieldDescriptor& field);
std::vector<std::string> KeyNames(const google::protobuf::Descriptor& type);

// Whether the message is a oneof, as a layer or a loss is. A layer has other
// keys beside it.
bool IsChoice(const google::protobuf::Descriptor& type);
// The keys of that oneof.
std::vector<std::string> CaseNames(const google::protobuf::Descriptor& type);

// The message's field with the rule `shorthand`, or null.
const google::protobuf::FieldDescriptor* ShorthandOf(
    const google::protobuf::Descriptor& type);

// Whether the field is a list that is written as a map from names to messages,
// as data.inputs is. Paths then have an item's name in place of its number.
bool IsMapOfMessages(const google::protobuf::FieldDescriptor& field);

// Returns null if there is no such key. The cases of a oneof also go by their
// aliases and their Keras spellings.
const google::protobuf::FieldDescriptor* FindKey(
    const google::protobuf::Descriptor& type, std::string_view key);

// The error for a key that FindKey() did not find, with a guess at what the
// user meant.
absl::Status UnknownKeyError(const google::protobuf::Descriptor& type,
                             const std::string& parent, std::string_view key);

// What a job calls an enum's value: its name without the type's, such as `same`
// for PADDING_SAME.
std::string EnumWord(const google::protobuf::EnumValueDescriptor& value);

// Finds the value whose EnumWord() is `text`. The error is about the key at
// `path`.
absl::StatusOr<int> ParseEnum(const google::protobuf::EnumDescriptor& type,
                              const std::string& text, const std::string& path);

}  // namespace lockstep
