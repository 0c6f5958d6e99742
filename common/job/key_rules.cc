#include "common/job/key_rules.h"

#include <cmath>
#include <optional>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/base/messages.h"
#include "common/job/key_names.h"
#include "glog/logging.h"
#include "proto/job.pb.h"
#include "proto/rules.pb.h"

namespace lockstep {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;

std::optional<double> NumberAt(const Message& message,
                               const FieldDescriptor* field, int index) {
  const auto& access = *message.GetReflection();
  const bool list = field->is_repeated();
  switch (field->cpp_type()) {
    case FieldDescriptor::CPPTYPE_INT32:
      return list ? access.GetRepeatedInt32(message, field, index)
                  : access.GetInt32(message, field);
    case FieldDescriptor::CPPTYPE_INT64:
      return list ? access.GetRepeatedInt64(message, field, index)
                  : access.GetInt64(message, field);
    case FieldDescriptor::CPPTYPE_DOUBLE:
      return list ? access.GetRepeatedDouble(message, field, index)
                  : access.GetDouble(message, field);
    case FieldDescriptor::CPPTYPE_BOOL:
    case FieldDescriptor::CPPTYPE_ENUM:
    case FieldDescriptor::CPPTYPE_STRING:
    case FieldDescriptor::CPPTYPE_MESSAGE:
      return std::nullopt;
    case FieldDescriptor::CPPTYPE_UINT32:
    case FieldDescriptor::CPPTYPE_UINT64:
    case FieldDescriptor::CPPTYPE_FLOAT:
      break;
  }
  LOG(FATAL) << field->full_name() << " has a type that jobs do not support";
}

absl::Status CheckBounds(double value, const v1::Rule& rule,
                         const std::string& path) {
  const auto must_be = [&](std::string_view relation, double bound) {
    return BadInput("%s: must be %s %.15g, but is %.15g", path, relation, bound,
                    value);
  };
  if (!std::isfinite(value))
    return BadInput("%s: must be a finite number", path);
  if (rule.has_min() && value < rule.min())
    return must_be("at least", rule.min());
  if (rule.has_max() && value > rule.max())
    return must_be("at most", rule.max());
  if (rule.has_above() && value <= rule.above())
    return must_be("above", rule.above());
  if (rule.has_below() && value >= rule.below())
    return must_be("below", rule.below());
  return absl::OkStatus();
}

std::string ItemPath(const Message& message, const FieldDescriptor* field,
                     int index, const std::string& path) {
  if (!IsMapOfMessages(*field)) return absl::StrCat(path, "[", index, "]");
  const Message& item =
      message.GetReflection()->GetRepeatedMessage(message, field, index);
  return ShownKey(path, item.GetReflection()->GetString(
                            item, field->message_type()->field(0)));
}

absl::Status CheckField(const Message& message, const FieldDescriptor* field,
                        const std::string& path) {
  const auto& access = *message.GetReflection();
  const v1::Rule& rule = field->options().GetExtension(v1::rule);
  const bool list = field->is_repeated();
  const int count =
      list ? access.FieldSize(message, field) : access.HasField(message, field);
  if (rule.required() && count == 0)
    return BadInput("%s: is missing; give it a value", path);
  if (rule.has_max_items() && count > rule.max_items()) {
    return BadInput("%s: takes at most %s, but has %d", path,
                    Counted(rule.max_items(), "value"), count);
  }
  for (int i = 0; i < count; ++i) {
    if (const std::optional<double> number = NumberAt(message, field, i)) {
      ABSL_RETURN_IF_ERROR(CheckBounds(*number, rule, path));
    } else if (field->message_type()) {
      ABSL_RETURN_IF_ERROR(
          list ? CheckKeyRules(access.GetRepeatedMessage(message, field, i),
                               ItemPath(message, field, i, path))
               : CheckKeyRules(access.GetMessage(message, field), path));
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status CheckKeyRules(const Message& message, const std::string& path) {
  const auto& type = *message.GetDescriptor();
  if (!message.GetReflection()->GetUnknownFields(message).empty()) {
    return BadInput("%s: has a key from a newer lockstep; upgrade this one",
                    path.empty() ? "the job" : path);
  }
  // Such a layer takes the other's kind.
  const auto* const layer =
      google::protobuf::DynamicCastMessage<v1::Layer>(&message);
  if (IsChoice(type) && !(layer != nullptr && layer->has_same_weights_as()) &&
      !message.GetReflection()->HasOneof(message, type.oneof_decl(0))) {
    return BadInput("%s: is empty; choose one of %s", path,
                    absl::StrJoin(CaseNames(type), ", "));
  }
  for (int i = 0; i < type.field_count(); ++i) {
    ABSL_RETURN_IF_ERROR(CheckField(message, type.field(i),
                                    KeyPath(path, type.field(i)->name())));
  }
  return absl::OkStatus();
}

}  // namespace lockstep
