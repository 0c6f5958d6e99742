#include "client/display/run_settings.h"

#include <algorithm>
#include <map>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/base/digest.h"
#include "common/job/key_names.h"
#include "common/job/outputs.h"
#include "glog/logging.h"

namespace lockstep::client {
namespace {

using google::protobuf::Message;
using Field = google::protobuf::FieldDescriptor;

// The value of a field that is not a message or, given an `index`, of one item
// of a repeated field.
Json Scalar(const Message& message, const Field* field, int index = -1) {
  using Access = google::protobuf::Reflection;
  const auto get = [&](auto single, auto item) {
    const Access& access = *message.GetReflection();
    return index < 0 ? (access.*single)(message, field)
                     : (access.*item)(message, field, index);
  };
  switch (field->cpp_type()) {
    case Field::CPPTYPE_INT32:
      return get(&Access::GetInt32, &Access::GetRepeatedInt32);
    case Field::CPPTYPE_INT64:
      return get(&Access::GetInt64, &Access::GetRepeatedInt64);
    case Field::CPPTYPE_UINT32:
      return get(&Access::GetUInt32, &Access::GetRepeatedUInt32);
    case Field::CPPTYPE_UINT64:
      return get(&Access::GetUInt64, &Access::GetRepeatedUInt64);
    case Field::CPPTYPE_FLOAT:
      return get(&Access::GetFloat, &Access::GetRepeatedFloat);
    case Field::CPPTYPE_DOUBLE:
      return get(&Access::GetDouble, &Access::GetRepeatedDouble);
    case Field::CPPTYPE_BOOL:
      return get(&Access::GetBool, &Access::GetRepeatedBool);
    case Field::CPPTYPE_ENUM:
      return EnumWord(*get(&Access::GetEnum, &Access::GetRepeatedEnum));
    case Field::CPPTYPE_STRING:
      return get(&Access::GetString, &Access::GetRepeatedString);
    case Field::CPPTYPE_MESSAGE:
      break;
  }
  LOG(FATAL) << field->full_name() << " is not a scalar";
}

// Only these keys are shown at their defaults. Showing all the others too would
// bury what the job does set.
bool IsAlwaysShown(const Field& field) {
  return field.name() == "batch_size" || field.name() == "learning_rate" ||
         (field.containing_type() == v1::JobSpec::descriptor() &&
          (field.name() == "epochs" || field.name() == "seed"));
}

// A field's key below its message, as --set takes it.
std::string_view SettingName(const Field& field) {
  if (field.name() == "validation_by") return "validation_split.by";
  if (field.name() == "validation_last") return "validation_split.last";
  return field.name();
}

// A traced graph and a scheduler's curves have thousands of keys that nobody
// wrote, so a digest stands for them. It is empty for any other field.
std::string SummaryOfBulk(const Message& message, const Field& field) {
  const auto& access = *message.GetReflection();
  std::string bytes;
  if (field.message_type() == v1::OpGraph::descriptor())
    bytes = access.GetMessage(message, &field).SerializeAsString();
  if (field.message_type() == v1::Curve::descriptor()) {
    for (int i = 0; i < access.FieldSize(message, &field); ++i) {
      bytes +=
          access.GetRepeatedMessage(message, &field, i).SerializeAsString();
    }
  }
  return bytes.empty() ? "" : "#" + Digest(bytes).substr(0, 12);
}

// Adds the fields of `message` to `settings`, under keys that start with
// `path`. With `defaults`, it adds unset fields that have a default too.
void Flatten(const Message& message, const std::string& path, bool defaults,
             Json& settings);

// A list of plain values is one setting. Any other list has a setting for each
// key of each item, under the item's name in a map and else under its number.
void FlattenList(const Message& message, const Field* field,
                 const std::string& path, bool defaults, Json& settings) {
  const auto& access = *message.GetReflection();
  if (IsMapOfMessages(*field)) {
    for (int i = 0; i < access.FieldSize(message, field); ++i) {
      const Message& item = access.GetRepeatedMessage(message, field, i);
      const Field* const name = field->message_type()->field(0);
      const std::string key =
          KeyPath(path, item.GetReflection()->GetString(item, name));
      Flatten(item, key, defaults, settings);
      settings.erase(KeyPath(key, name->name()));
    }
    return;
  }
  Json words = Json::array();
  Json parts = Json::object();
  const int size = access.FieldSize(message, field);
  for (int i = 0; i < size; ++i) {
    if (!field->message_type()) {
      words.push_back(Scalar(message, field, i));
      continue;
    }
    const std::string item = absl::StrCat(path, "[", i, "]");
    Flatten(access.GetRepeatedMessage(message, field, i), item, defaults,
            parts);
    if (parts.contains(item)) words.push_back(parts[item]);
  }
  if (size > 0 && std::ssize(words) == size) {
    settings[path] = size == 1 ? words[0] : words;
  } else {
    settings.update(parts);
  }
}

void Flatten(const Message& message, const std::string& path, bool defaults,
             Json& settings) {
  const auto& access = *message.GetReflection();
  const auto& type = *message.GetDescriptor();
  for (int i = 0; i < type.field_count(); ++i) {
    const Field* const field = type.field(i);
    const std::string key = KeyPath(path, SettingName(*field));
    if (!IsKey(*field) && key.ends_with(field->name())) continue;
    if (const std::string summary = SummaryOfBulk(message, *field);
        !summary.empty()) {
      settings[key] = summary;
    } else if (field->is_repeated()) {
      FlattenList(message, field, key, defaults, settings);
    } else if (!field->message_type()) {
      if (access.HasField(message, field) || IsAlwaysShown(*field) ||
          (defaults && field->has_default_value()))
        settings[key] = Scalar(message, field);
    } else if (access.HasField(message, field)) {
      const size_t before = settings.size();
      Flatten(access.GetMessage(message, field), key, defaults, settings);
      if (settings.size() > before) continue;
      // The message is set but empty. A job file writes such a choice as a bare
      // word, and such a section as {}. A bare word would undo a layer's other
      // keys, such as its name.
      std::vector<const Field*> written;
      access.ListFields(message, &written);
      if (field->containing_oneof() && written.size() == 1) {
        settings[path] = field->name();
      } else {
        settings[key] = Json::object();
      }
    }
  }
}

Json Settings(v1::JobSpec job, bool defaults) {
  job.clear_name();
  if (!job.has_optimizer()) job.mutable_optimizer()->mutable_adam();
  Json settings = Json::object();
  Flatten(job, "", defaults, settings);
  return settings;
}

std::string ValueText(const Json& value) {
  if (value.is_string()) return value;
  if (!value.is_array()) return value.dump();
  const auto item = [](std::string* out, const Json& each) {
    *out += ValueText(each);
  };
  return absl::StrCat("[", absl::StrJoin(value, ",", item), "]");
}

// The keys that some job of the `group` sets, and whose value differs in
// another. `written` has each job's own settings, and `whole` its defaults too.
std::set<std::string> UnequalKeys(const std::vector<size_t>& group,
                                  const std::vector<Json>& written,
                                  const std::vector<Json>& whole) {
  std::set<std::string> keys;
  for (const size_t job : group) {
    for (const auto& setting : written[job].items()) keys.insert(setting.key());
  }
  std::erase_if(keys, [&](const std::string& key) {
    const Json first = whole[group[0]].value(key, Json());
    return std::ranges::all_of(group, [&](size_t job) {
      return whole[job].value(key, Json()) == first;
    });
  });
  return keys;
}

}  // namespace

Json SettingsJson(const v1::JobSpec& job) {
  return Settings(job, /*defaults=*/false);
}

std::vector<Json> Differences(const std::vector<const v1::JobSpec*>& jobs) {
  std::vector<Json> written;
  std::vector<Json> whole;
  std::map<std::string, std::vector<size_t>> groups;
  for (const v1::JobSpec* job : jobs) {
    std::string labels;
    for (const JobOutput& output : OutputsOf(*job))
      absl::StrAppend(&labels, absl::StrJoin(output.spec.label(), "\n"), "\n");
    groups[labels].push_back(whole.size());
    written.push_back(SettingsJson(*job));
    whole.emplace_back(written.back())
        .update(Settings(*job, /*defaults=*/true));
  }
  std::vector<Json> differences(jobs.size(), Json::object());
  for (const auto& [label, group] : groups) {
    const std::set<std::string> keys = UnequalKeys(group, written, whole);
    for (const size_t job : group) {
      for (const auto& setting : whole[job].items()) {
        if (keys.contains(setting.key()))
          differences[job][setting.key()] = setting.value();
      }
    }
  }
  return differences;
}

std::vector<std::string> Assignments(const Json& settings) {
  std::vector<std::string> assignments;
  for (const auto& setting : settings.items()) {
    assignments.push_back(
        absl::StrCat(setting.key(), "=", ValueText(setting.value())));
  }
  return assignments;
}

}  // namespace lockstep::client
