#include "client/display/column_json.h"

#include <string>
#include <variant>

namespace lockstep::client {
namespace {

struct FieldToJson {
  Json operator()(std::monostate /*null*/) const { return {}; }
  template <typename Value>
  Json operator()(const Value& value) const {
    return value;
  }
};

}  // namespace

Json ColumnJson(std::string_view column, std::string_view kind,
                const ColumnDescription::Fields& fields) {
  Json object = {{"column", column}, {"kind", kind}};
  for (const auto& [name, value] : fields)
    object[std::string(name)] = std::visit(FieldToJson(), value);
  return object;
}

}  // namespace lockstep::client
