#include "common/job/yaml_mapper.h"

#include <cmath>
#include <set>
#include <utility>
#include <vector>

#include <algorithm>
#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "common/base/messages.h"
#include "common/job/key_names.h"
#include "glog/logging.h"
#include "proto/job.pb.h"
#include "proto/rules.pb.h"
#include "yaml-cpp/depthguard.h"
#include "yaml-cpp/yaml.h"

namespace lockstep {
namespace {

using google::protobuf::Descriptor;

// YAML aliases let a small file stand for a huge job.
constexpr int64_t kMaxExpandedBytes = 8 << 20;

// An alias may also stand for a block that holds it.
constexpr size_t kLongestPath = 1000;

// The item of a map of messages that has this name, which is added if need be.
google::protobuf::Message* ItemNamed(
    const std::string& name, const google::protobuf::FieldDescriptor* field,
    google::protobuf::Message* message) {
  const auto& access = *message->GetReflection();
  const auto* const key = field->message_type()->field(0);
  for (int i = 0; i < access.FieldSize(*message, field); ++i) {
    auto* const item = access.MutableRepeatedMessage(message, field, i);
    if (item->GetReflection()->GetString(*item, key) == name) return item;
  }
  auto* const item = access.AddMessage(message, field);
  item->GetReflection()->SetString(item, key, name);
  return item;
}

// The keys that may stand beside a choice's case.
std::vector<std::string> KeysBeside(const Descriptor& type) {
  std::vector<std::string> beside = KeyNames(type);
  beside.erase(beside.begin(),
               beside.begin() + type.oneof_decl(0)->field_count());
  return beside;
}

// A map's keys other than those. A misspelling of one of those is left to be
// reported as that.
std::vector<std::string> CasesIn(const YAML::Node& node,
                                 const Descriptor& type) {
  const std::vector<std::string> beside = KeysBeside(type);
  std::vector<std::string> cases;
  for (const auto& entry : node) {
    const std::string& key = entry.first.Scalar();
    const auto* const field = FindKey(type, key);
    if (field ? field->containing_oneof() != nullptr
              : Suggestion(key, beside).empty())
      cases.push_back(key);
  }
  return cases;
}

// Fails unless the node is a map that has at most one case of a choice.
absl::Status CheckIsMapOf(const YAML::Node& node, const Descriptor& type,
                          const std::string& path) {
  if (!IsChoice(type)) {
    if (node.IsMap()) return absl::OkStatus();
    // An input's name is its key in the map above.
    const bool is_input = &type == v1::InputSpec::descriptor();
    const std::string hint = node.IsSequence() && path.starts_with("model[")
                                 ? ", and what a layer reads goes under `input`"
                                 : "";
    if (type.field_count() == 0)
      return BadInput("%s: takes no options%s", path, hint);
    std::vector<std::string> keys = KeyNames(type);
    if (is_input) keys.erase(keys.begin());
    return BadInput("%s: must be a map such as {%s: ...}; its keys are %s%s",
                    path, keys[0], absl::StrJoin(keys, ", "), hint);
  }
  const std::string wanted = absl::StrCat(
      path,
      ": must be one name, with its options in braces or indented further "
      "below it");
  if (!node.IsMap()) {
    return BadInput("%s; the names are %s", wanted,
                    absl::StrJoin(CaseNames(type), ", "));
  }
  const std::vector<std::string> cases = CasesIn(node, type);
  if (cases.size() < 2) return absl::OkStatus();
  const std::vector<std::string> beside = KeysBeside(type);
  return BadInput("%s, but has %s%s", wanted, QuotedList(cases),
                  beside.empty()
                      ? ""
                      : "; only these go beside it, with a list in brackets: " +
                            absl::StrJoin(beside, ", "));
}

// Whether the node is the value of the message's shorthand, and no map of the
// message's own keys.
bool IsShorthand(const YAML::Node& node, const Descriptor& type) {
  const auto* const field = ShorthandOf(type);
  return field != nullptr &&
         (!node.IsMap() || (field->message_type() && node.size() > 0 &&
                            !FindKey(type, node.begin()->first.Scalar())));
}

// Stored jobs have data.validation_split as a number. So the keys of its map
// form are fields beside it.
bool IsSplit(const google::protobuf::FieldDescriptor* field) {
  return field && field->containing_type() == v1::DataSpec::descriptor() &&
         field->number() == v1::DataSpec::kValidationSplitFieldNumber;
}

absl::StatusOr<const google::protobuf::FieldDescriptor*> PartOfSplit(
    const std::string& path, const std::string& key) {
  const std::vector<std::string> keys = {"share", "by", "last"};
  if (std::ranges::count(keys, key) == 0) {
    return BadInput("%s: unknown key; %sthe choices are %s",
                    ShownKey(path, key), Suggestion(key, keys),
                    absl::StrJoin(keys, ", "));
  }
  return v1::DataSpec::descriptor()->FindFieldByName(
      "validation_" + (key == "share" ? "split" : key));
}

template <typename Integer>
absl::StatusOr<Integer> ParseInteger(const std::string& text,
                                     const std::string& path) {
  Integer value = 0;
  if (absl::SimpleAtoi(absl::StrReplaceAll(text, {{"_", ""}}), &value))
    return value;
  double real = 0;  // As in 1e4.
  if (!absl::SimpleAtod(text, &real) || real != std::trunc(real)) {
    return BadInput("%s: must be a whole number, but is %s", path,
                    Quoted(text));
  }
  if (!absl::SimpleAtoi(absl::StrFormat("%.0f", real), &value))
    return BadInput("%s: %s is too large", path, Quoted(text));
  return value;
}

}  // namespace

absl::Status YamlMapper::Load(const std::string& file, const std::string& text,
                              Message& root) {
  file_ = file;
  std::vector<YAML::Node> documents;
  try {
    documents = YAML::LoadAll(text);
  } catch (const YAML::DeepRecursion& error) {
    return BadInput("%s:%d: is nested too deeply to be a job", file,
                    error.mark.line + 1);
  } catch (const YAML::Exception& error) {
    if (absl::StrContains(text, "\xC2\xA0") ||
        (absl::StrContains(text, '\r') && !absl::StrContains(text, '\n'))) {
      return BadInput(
          "%s:%d: is not valid YAML; replace its no-break spaces with plain "
          "ones, and end its lines with LF or CRLF",
          file, error.mark.line + 1);
    }
    return BadInput(
        "%s:%d: is not valid YAML (%s); indent with spaces, close every "
        "bracket and quote, and "
        "quote values that start with a sign such as |, * or ,",
        file, error.mark.line + 1, Printable(error.msg));
  }
  std::erase_if(documents,
                [](const YAML::Node& node) { return node.IsNull(); });
  if (documents.size() != 1 || !documents[0].IsMap()) {
    return BadInput(
        "%s: is not a job; a job is one YAML map with the keys data, model and "
        "loss",
        file);
  }
  for (const std::string& key : KeyNames(*root.GetDescriptor()))
    locations_.SetInFile(key, file);
  return FillMessage(documents[0], "", root);
}

absl::Status YamlMapper::Set(std::string_view assignment, Message& root) {
  overriding_ = true;
  const size_t equals = assignment.find('=');
  if (equals == std::string_view::npos)
    return BadInput("--set %s: write it as key.path=value", Quoted(assignment));
  const std::string text(assignment.substr(equals + 1));
  const std::vector<std::string> keys = absl::StrSplit(
      assignment.substr(0, equals), absl::ByAnyChar(".[]"), absl::SkipEmpty());

  Message* message = &root;
  const Field* field = nullptr;  // Null when the path ends at `message` itself.
  std::string path;
  for (const std::string& key : keys) {
    if (IsSplit(field) && &key == &keys.back()) {
      ABSL_ASSIGN_OR_RETURN(field, PartOfSplit(path, key));
      path = KeyPath(path, key);
      continue;
    }
    if (field && !field->message_type())
      return BadInput("--set %s: has no parts; set it as a whole", path);
    if (field && IsMapOfMessages(*field)) {
      message = ItemNamed(key, std::exchange(field, nullptr), message);
      path = ShownKey(path, key);
      continue;
    }
    // A number after `residual` is one of its layers.
    if (const Field* const list = field && !field->is_repeated()
                                      ? ShorthandOf(*field->message_type())
                                      : nullptr;
        list && list->message_type() && absl::ascii_isdigit(key[0])) {
      message = message->GetReflection()->MutableMessage(
          message, std::exchange(field, list));
      path = KeyPath(path, list->name());
    }
    const auto& access = *message->GetReflection();
    if (field && field->is_repeated()) {
      const int size = access.FieldSize(*message, field);
      int index = 0;
      if (!absl::SimpleAtoi(key, &index) || index < 0 || index >= size) {
        return BadInput("--set %s: has %s, numbered from 0, and no item %s",
                        path, Counted(size, "item"), Quoted(key));
      }
      message = access.MutableRepeatedMessage(
          message, std::exchange(field, nullptr), index);
      absl::StrAppend(&path, "[", index, "]");
      continue;
    }
    if (field) message = access.MutableMessage(message, field);
    field = FindKey(*message->GetDescriptor(), key);
    if (!field) {
      locations_.SetByOverride(ShownKey(path, key));
      return UnknownKeyError(*message->GetDescriptor(), path, key);
    }
    path = KeyPath(path, field->name());
  }
  if (path.empty())
    return BadInput("--set %s: write it as key.path=value", Quoted(assignment));

  // Text needs no YAML quotes on top of the shell's.
  const bool literal = field && field->cpp_type() == Field::CPPTYPE_STRING &&
                       !text.empty() && !absl::StrContains("[\"'", text[0]);
  try {
    const YAML::Node node = literal ? YAML::Node(text) : YAML::Load(text);
    locations_.ForgetBelow(path);
    Remember(path, node);
    if (IsSplit(field) && keys.back() != "share") {
      auto& data = google::protobuf::DynamicCastMessage<v1::DataSpec>(*message);
      data.clear_validation_by();
      data.clear_validation_last();
    }
    if (field) {
      message->GetReflection()->ClearField(message, field);
      return FillField(node, path, field, *message);
    }
    // An input keeps its name.
    auto* const input =
        google::protobuf::DynamicCastMessage<v1::InputSpec>(message);
    message->Clear();
    if (input != nullptr) input->set_name(keys.back());
    return FillMessage(node, path, *message);
  } catch (const YAML::Exception& error) {
    return BadInput("--set %s: %s is not valid YAML (%s)", path, Quoted(text),
                    Printable(error.msg));
  }
}

void YamlMapper::Remember(const std::string& path, const YAML::Node& node) {
  if (overriding_) {
    locations_.SetByOverride(path);
  } else {
    locations_.SetInFile(path, absl::StrCat(file_, ":", node.Mark().line + 1));
  }
}

absl::Status YamlMapper::FillMessage(const YAML::Node& node,
                                     const std::string& path,
                                     Message& message) {
  const Descriptor& type = *message.GetDescriptor();
  if (node.IsNull()) return absl::OkStatus();
  if (path.size() > kLongestPath)
    return BadInput("%s: is nested too deeply", path.substr(0, path.find('.')));
  if (IsShorthand(node, type)) {
    return FillField(node, KeyPath(path, type.field(0)->name()), type.field(0),
                     message);
  }
  if (IsChoice(type) && node.IsScalar()) {
    const Field* field = FindKey(type, node.Scalar());
    Remember(ShownKey(path, node.Scalar()), node);
    if (!field) return UnknownKeyError(type, path, node.Scalar());
    if (!field->containing_oneof())
      return BadInput("%s: needs a value", KeyPath(path, field->name()));
    message.GetReflection()->MutableMessage(&message, field);
    return absl::OkStatus();
  }
  ABSL_RETURN_IF_ERROR(CheckIsMapOf(node, type, path));
  std::set<const Field*> seen;
  for (const auto& entry : node) {
    const std::string& key = entry.first.Scalar();
    const Field* field = FindKey(type, key);
    const std::string below = ShownKey(path, field ? field->name() : key);
    Remember(below, entry.first);
    if (!field) return UnknownKeyError(type, path, key);
    if (!seen.insert(field).second)
      return BadInput("%s: is given twice; remove one", below);
    ABSL_RETURN_IF_ERROR(FillField(entry.second, below, field, message));
  }
  return absl::OkStatus();
}

absl::Status YamlMapper::FillField(const YAML::Node& node,
                                   const std::string& path, const Field* field,
                                   Message& message) {
  // `key:` with nothing after it leaves the default, but like a bare word it
  // still picks a case or turns a section on.
  const bool is_section = field->message_type() && !field->is_repeated() &&
                          !IsChoice(*field->message_type());
  if (node.IsNull() && !field->containing_oneof() &&
      (overriding_ || !is_section))
    return absl::OkStatus();
  if (IsSplit(field) && node.IsMap()) return FillSplit(node, path, message);
  if (!field->is_repeated()) return FillValue(node, path, field, message);
  if (field->options().GetExtension(v1::rule).as_map())
    return FillMap(node, path, field, message);
  if (!node.IsSequence()) {
    return FillValue(node, field->message_type() ? path + "[0]" : path, field,
                     message);
  }
  for (size_t i = 0; i < node.size(); ++i) {
    const std::string item = absl::StrCat(path, "[", i, "]");
    Remember(item, node[i]);
    // Keras writes the four sides of an image as two pairs.
    if (node[i].IsSequence() && node[i].size() == 2 && node.size() == 2 &&
        node[1 - i].IsSequence() &&
        field->options().GetExtension(v1::rule).max_items() == 4) {
      ABSL_RETURN_IF_ERROR(FillValue(node[i][0], item, field, message));
      ABSL_RETURN_IF_ERROR(FillValue(node[i][1], item, field, message));
    } else {
      ABSL_RETURN_IF_ERROR(FillValue(node[i], item, field, message));
    }
  }
  return absl::OkStatus();
}

absl::Status YamlMapper::FillSplit(const YAML::Node& node,
                                   const std::string& path, Message& data) {
  std::set<const Field*> seen;
  for (const auto& entry : node) {
    const std::string below = ShownKey(path, entry.first.Scalar());
    Remember(below, entry.first);
    ABSL_ASSIGN_OR_RETURN(const Field* const field,
                          PartOfSplit(path, entry.first.Scalar()));
    if (!seen.insert(field).second)
      return BadInput("%s: is given twice; remove one", below);
    ABSL_RETURN_IF_ERROR(FillValue(entry.second, below, field, data));
  }
  return absl::OkStatus();
}

absl::Status YamlMapper::FillMap(const YAML::Node& node,
                                 const std::string& path, const Field* field,
                                 Message& message) {
  const Descriptor& type = *field->message_type();
  const auto add = [&] {
    return message.GetReflection()->AddMessage(&message, field);
  };
  const bool whole = IsMapOfMessages(*field);
  if (node.IsScalar() && !whole)
    return FillValue(node, path, type.field(0), *add());
  if (!node.IsMap()) {
    return BadInput(
        "%s: must be a map such as {name: %s}", path,
        whole ? absl::StrCat("{", type.field(1)->name(), ": ...}") : "value");
  }
  for (const auto& entry : node) {
    Message& item = *add();
    const std::string below = ShownKey(path, entry.first.Scalar());
    Remember(below, entry.first);
    ABSL_RETURN_IF_ERROR(FillValue(entry.first, below, type.field(0), item));
    ABSL_RETURN_IF_ERROR(
        whole ? FillMessage(entry.second, below, item)
              : FillValue(entry.second, below, type.field(1), item));
  }
  return absl::OkStatus();
}

absl::Status YamlMapper::FillValue(const YAML::Node& node,
                                   const std::string& path, const Field* field,
                                   Message& message) {
  using Access = google::protobuf::Reflection;
  const Access& access = *message.GetReflection();
  const std::string& text = node.Scalar();
  expanded_bytes_ += text.size() + 8;
  if (expanded_bytes_ > kMaxExpandedBytes) {
    return BadInput(
        "%s: with its aliases written out, the job exceeds %s bytes", path,
        Grouped(kMaxExpandedBytes));
  }
  if (field->message_type()) {
    return FillMessage(
        node, path,
        *(field->is_repeated() ? access.AddMessage(&message, field)
                               : access.MutableMessage(&message, field)));
  }
  if (!node.IsScalar()) {
    return BadInput(
        "%s: must be a single value; put quotes round text such as null or ?",
        path);
  }
  const auto store = [&]<typename T>(
                         void (Access::*set)(Message*, const Field*, T) const,
                         decltype(set) add,
                         std::type_identity_t<absl::StatusOr<T>> value) {
    if (value.ok())
      (access.*(field->is_repeated() ? add : set))(&message, field, *value);
    return value.status();
  };
  switch (field->cpp_type()) {
    case Field::CPPTYPE_INT32:
      return store(&Access::SetInt32, &Access::AddInt32,
                   ParseInteger<int32_t>(text, path));
    case Field::CPPTYPE_INT64:
      return store(&Access::SetInt64, &Access::AddInt64,
                   ParseInteger<int64_t>(text, path));
    case Field::CPPTYPE_ENUM:
      return store(&Access::SetEnumValue, &Access::AddEnumValue,
                   ParseEnum(*field->enum_type(), text, path));
    case Field::CPPTYPE_DOUBLE: {
      double value = 0;
      if (!absl::SimpleAtod(text, &value)) {
        return BadInput("%s: must be a number such as 0.25, but is %s", path,
                        Quoted(text));
      }
      return store(&Access::SetDouble, &Access::AddDouble, value);
    }
    case Field::CPPTYPE_BOOL: {
      bool value = false;
      if (!YAML::convert<bool>::decode(node, value)) {
        return BadInput("%s: must be true or false, but is %s", path,
                        Quoted(text));
      }
      return store(&Access::SetBool, &Access::AddBool, value);
    }
    case Field::CPPTYPE_STRING:
      if (field->is_repeated()) {
        access.AddString(&message, field, text);
      } else {
        access.SetString(&message, field, text);
      }
      return absl::OkStatus();
    case Field::CPPTYPE_UINT32:
    case Field::CPPTYPE_UINT64:
    case Field::CPPTYPE_FLOAT:
    case Field::CPPTYPE_MESSAGE:
      break;
  }
  LOG(FATAL) << field->full_name() << " has a type that jobs do not support";
}

}  // namespace lockstep
