#include "common/job/key_names.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "common/base/messages.h"
#include "proto/job.pb.h"
#include "proto/rules.pb.h"

namespace lockstep {
namespace {

using google::protobuf::Descriptor;
using google::protobuf::FieldDescriptor;

// Makes Keras's MaxPooling2D the same word as max_pooling2d.
std::string Folded(std::string_view word) {
  return absl::AsciiStrToLower(absl::StrReplaceAll(word, {{"_", ""}}));
}

// The path of a key of this name somewhere below `type`, or nothing.
std::string FindBelow(const Descriptor& type, const std::string& path,
                      std::string_view key) {
  for (int i = 0; i < type.field_count(); ++i) {
    const FieldDescriptor& field = *type.field(i);
    if (!IsKey(field)) continue;
    if (field.name() == key) return KeyPath(path, key);
    // Which case is meant is for the user to say.
    const std::string below =
        KeyPath(path, IsChoice(type) ? "<name>" : field.name());
    if (!field.message_type() || field.is_repeated()) continue;
    if (std::string found = FindBelow(*field.message_type(), below, key);
        !found.empty())
      return found;
  }
  return "";
}

}  // namespace

std::string KeyPath(std::string_view parent, std::string_view key) {
  return absl::StrCat(parent, parent.empty() ? "" : ".", key);
}

std::vector<std::string> KeyNames(const Descriptor& type) {
  std::vector<std::string> names;
  for (int i = 0; i < type.field_count(); ++i) {
    if (IsKey(*type.field(i))) names.emplace_back(type.field(i)->name());
  }
  return names;
}

bool IsKey(const FieldDescriptor& field) {
  return !field.options().GetExtension(v1::rule).internal();
}

bool IsChoice(const Descriptor& type) { return type.oneof_decl_count() > 0; }

std::vector<std::string> CaseNames(const Descriptor& type) {
  const auto& cases = *type.oneof_decl(0);
  std::vector<std::string> names(cases.field_count());
  for (int i = 0; i < cases.field_count(); ++i)
    names[i] = cases.field(i)->name();
  return names;
}

const FieldDescriptor* ShorthandOf(const Descriptor& type) {
  return type.field_count() > 0 &&
                 type.field(0)->options().GetExtension(v1::rule).shorthand()
             ? type.field(0)
             : nullptr;
}

bool IsMapOfMessages(const FieldDescriptor& field) {
  return field.options().GetExtension(v1::rule).as_map() &&
         field.message_type()->field_count() > 2;
}

const FieldDescriptor* FindKey(const Descriptor& type, std::string_view key) {
  if (!IsChoice(type)) {
    const FieldDescriptor* const field = type.FindFieldByName(key);
    return field && IsKey(*field) ? field : nullptr;
  }
  const auto matches = [&](std::string_view name) {
    return Folded(name) == Folded(key);
  };
  for (int i = 0; i < type.field_count(); ++i) {
    const FieldDescriptor* field = type.field(i);
    if (matches(field->name()) ||
        std::ranges::any_of(field->options().GetExtension(v1::rule).alias(),
                            matches))
      return field;
  }
  return nullptr;
}

std::string ShownKey(std::string_view parent, std::string_view key) {
  return KeyPath(parent, Printable(key.substr(0, 80)));
}

absl::Status UnknownKeyError(const Descriptor& type, const std::string& parent,
                             std::string_view key) {
  const std::string path = ShownKey(parent, key);
  const std::vector<std::string> names = KeyNames(type);
  if (const FieldDescriptor* const beside =
          v1::Layer::descriptor()->FindFieldByName(key);
      beside && !beside->containing_oneof() && parent.starts_with("model[")) {
    return BadInput(
        "%s: goes beside the layer's kind, and not among its options, as in "
        "{%s: ..., dense: {units: 8}}",
        path, key);
  }
  if (names.empty())
    return BadInput("%s: unknown key; %s takes no options", path, parent);
  std::string hint = Suggestion(key, names);
  if (absl::StrContains(key, ':') || absl::StrContains(key, '=')) {
    hint = "write `key: value`, with a space after the colon. ";
  } else if (hint.empty() && parent == "outputs[0]") {
    hint =
        "outputs is a list, such as [{input: price, label: price, loss: "
        "mse}]. ";
  } else if (const std::string below = FindBelow(type, parent, key);
             hint.empty() && !below.empty()) {
    hint = absl::StrFormat("does it belong at %s? ", below);
  }
  return BadInput("%s: unknown %s; %sthe choices are %s", path,
                  IsChoice(type) ? "name" : "key", hint,
                  absl::StrJoin(names, ", "));
}

std::string EnumWord(const google::protobuf::EnumValueDescriptor& value) {
  // The values of OnError start with ON_ERROR_.
  std::string prefix;
  for (const char letter : value.type()->name()) {
    if (absl::ascii_isupper(letter) && !prefix.empty()) prefix += '_';
    prefix += absl::ascii_toupper(letter);
  }
  return absl::AsciiStrToLower(absl::StripPrefix(value.name(), prefix + "_"));
}

absl::StatusOr<int> ParseEnum(const google::protobuf::EnumDescriptor& type,
                              const std::string& text,
                              const std::string& path) {
  std::vector<std::string> words;
  for (int i = 0; i < type.value_count(); ++i) {
    words.push_back(EnumWord(*type.value(i)));
    if (Folded(words.back()) == Folded(text)) return type.value(i)->number();
  }
  return BadInput("%s: must be one of %s, but is %s", path,
                  absl::StrJoin(words, ", "), Quoted(text));
}

}  // namespace lockstep
