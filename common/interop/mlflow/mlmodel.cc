#include "common/interop/mlflow/mlmodel.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "glog/logging.h"
#include "nlohmann/json.hpp"
#include "yaml-cpp/yaml.h"

namespace lockstep {
namespace {

using OrderedJson = nlohmann::ordered_json;

constexpr char kLoaderModule[] = "lockstep.mlflow";

const char* CellName(MlflowInput::Cell cell) {
  switch (cell) {
    case MlflowInput::kValue:
      return "value";
    case MlflowInput::kArray:
      return "array";
    case MlflowInput::kBag:
      return "bag";
    case MlflowInput::kImage:
      return "image";
  }
  LOG(FATAL) << "unknown kind of cell " << static_cast<int>(cell);
}

OrderedJson SpanType() {
  OrderedJson type = {{"type", "object"}};
  for (const auto& [name, of_field] : {std::pair("text", "string"),
                                       {"type", "string"},
                                       {"start", "long"},
                                       {"end", "long"},
                                       {"score", "float"}})
    type["properties"][name] = {{"type", of_field}, {"required", true}};
  return type;
}

// MLflow keeps each part of a signature as a string of JSON.
OrderedJson SignatureSection(const MlflowSignature& signature) {
  OrderedJson inputs = OrderedJson::array();
  for (const MlflowInput& input : signature.inputs) {
    inputs.push_back({{"type", input.type},
                      {"name", input.name},
                      {"required", input.required}});
  }
  for (const std::string& name : signature.structs)
    inputs.push_back({{"type", "any"}, {"name", name}, {"required", false}});

  OrderedJson outputs = OrderedJson::array();
  for (const MlflowOutput& output : signature.outputs) {
    OrderedJson column = {{"type", output.type}};
    if (output.type == "span") column = SpanType();
    if (output.width > 0 || output.is_list)
      column = {{"type", "array"}, {"items", column}};
    column["name"] = output.name;
    column["required"] = true;
    outputs.push_back(std::move(column));
  }

  OrderedJson params = OrderedJson::array();
  for (const MlflowParam& param : signature.params) {
    params.push_back({{"name", param.name},
                      {"type", "boolean"},
                      {"default", param.default_value},
                      {"shape", nullptr}});
  }
  const auto text = [](const OrderedJson& list) {
    return list.dump(-1, ' ', /*ensure_ascii=*/true);
  };
  OrderedJson section = {{"inputs", text(inputs)}, {"outputs", text(outputs)}};
  if (!params.empty()) section["params"] = text(params);
  return section;
}

// The loader reads this and not the signature, which users may replace.
OrderedJson OwnFlavor(const v1::ModelInfo& info,
                      const MlflowSignature& signature,
                      const std::string& prediction_column) {
  OrderedJson flavor = {{"lockstep_version", LOCKSTEP_VERSION},
                        {"data", kMlflowModelFile},
                        {"digest", info.outcome().digest()},
                        {"prediction_column", prediction_column}};
  for (const MlflowParam& param : signature.params)
    flavor["params"][param.name] = param.default_value;
  for (const MlflowInput& input : signature.inputs) {
    flavor["inputs"].push_back(
        {{"name", input.name}, {"cell", CellName(input.cell)}});
  }
  for (const MlflowOutput& output : signature.outputs) {
    flavor["outputs"].push_back({{"name", output.name},
                                 {"type", output.type},
                                 {"width", output.width}});
  }
  return flavor;
}

// Quotes every string, so that a column called `no` or `1e3` stays text.
void EmitYaml(const OrderedJson& value, YAML::Emitter& yaml) {
  if (value.is_object()) {
    yaml << YAML::BeginMap;
    for (const auto& [key, each] : value.items()) {
      yaml << YAML::Key << key << YAML::Value;
      EmitYaml(each, yaml);
    }
    yaml << YAML::EndMap;
  } else if (value.is_array()) {
    yaml << YAML::BeginSeq;
    for (const OrderedJson& each : value) {
      yaml << YAML::Flow;
      EmitYaml(each, yaml);
    }
    yaml << YAML::EndSeq;
  } else if (value.is_string()) {
    yaml << YAML::DoubleQuoted << value.get<std::string>();
  } else {
    yaml << value.dump();
  }
}

}  // namespace

std::string MlmodelText(const v1::ModelInfo& info,
                        const MlflowSignature& signature,
                        const std::string& prediction_column) {
  OrderedJson document;
  document["flavors"]["python_function"] = {
      {"loader_module", kLoaderModule},
      {"env",
       {{"conda", kMlflowCondaFile}, {"virtualenv", kMlflowPythonFile}}}};
  document["flavors"]["lockstep"] =
      OwnFlavor(info, signature, prediction_column);
  document["signature"] = SignatureSection(signature);

  YAML::Emitter yaml;
  yaml.SetOutputCharset(YAML::EscapeNonAscii);
  EmitYaml(document, yaml);
  CHECK(yaml.good()) << yaml.GetLastError();
  return absl::StrCat(yaml.c_str(), "\n");
}

bool IsOwnMlmodel(std::string_view text) {
  try {
    const YAML::Node document = YAML::Load(std::string(text));
    return document["flavors"]["python_function"]["loader_module"]
               .as<std::string>() == kLoaderModule;
  } catch (const YAML::Exception&) {
    return false;
  }
}

}  // namespace lockstep
