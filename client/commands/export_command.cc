#include <iostream>

#include "absl/status/status_macros.h"
#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "client/commands/commands.h"
#include "client/display/output.h"
#include "common/base/messages.h"
#include "common/data/features/row_layout.h"
#include "common/data/storage/storage.h"
#include "common/interop/onnx/parts.h"
#include "common/interop/onnx/tokenizer_file.h"

namespace lockstep::client {
namespace {

constexpr std::string_view kEnding = ".onnx";

Json PortsJson(const std::vector<Graph::Port>& ports) {
  Json list = Json::array();
  for (const Graph::Port& port : ports) {
    Json shape = {"rows"};
    for (const int64_t size : port.row)
      shape.push_back(size == Graph::kTokens ? Json("tokens") : Json(size));
    list.push_back({{"name", port.name},
                    {"type", port.type == Graph::kFloat    ? "float32"
                             : port.type == Graph::kDouble ? "float64"
                             : port.type == Graph::kInt64  ? "int64"
                                                           : "string"},
                    {"shape", shape},
                    {"meaning", port.meaning}});
  }
  return list;
}

void PrintPorts(const Json& report) {
  constexpr size_t kMostShown = 30;
  Table table;
  for (const std::string kind : {"input", "output"}) {
    const Json& ports = report[kind + "s"];
    for (size_t i = 0; i < std::min(ports.size(), kMostShown); ++i) {
      table.push_back({kind, ports[i]["name"], ports[i]["type"],
                       absl::StrReplaceAll(ports[i]["shape"].dump(),
                                           {{"\"", ""}, {",", ", "}}),
                       ports[i]["meaning"]});
    }
    if (ports.size() > kMostShown) {
      table.push_back(
          {kind, absl::StrCat(ports.size() - kMostShown, " more"), "", "", ""});
    }
  }
  PrintTable(table);
}

}  // namespace

absl::Status Export(const Arguments& arguments) {
  const std::string& path = arguments.output;
  if (!absl::EndsWithIgnoreCase(path, kEnding)) {
    return BadInput(
        "cannot write %s: models are exported as ONNX; end the name in .onnx",
        path);
  }
  ABSL_RETURN_IF_ERROR(CheckOutputPath(path, {arguments.model}));
  ABSL_ASSIGN_OR_RETURN(const Model model, LoadModel(arguments.model));
  const v1::Encoding& encoding = model.info.encoding();

  Graph graph;
  ABSL_ASSIGN_OR_RETURN(const Value rows, AddInputs(model, graph));
  AddOutputs(model, AddLayers(model, rows, graph), arguments.column, graph);
  const auto list = [](const std::vector<std::string>& names) {
    return Json(names).dump(-1, ' ', false, Json::error_handler_t::replace);
  };
  std::map<std::string, std::string> metadata = {
      {"digest", model.info.outcome().digest()},
      {"labels", list(LabelColumns(encoding))}};
  if (encoding.label().has_classes())
    metadata["classes"] = list(Names(encoding.label().classes()));
  ABSL_ASSIGN_OR_RETURN(const std::string bytes,
                        graph.Serialize(model.info.job().name(), metadata));

  Json report = {{"model", path},
                 {"tokenizer", nullptr},
                 {"inputs", PortsJson(graph.inputs())},
                 {"outputs", PortsJson(graph.outputs())}};
  std::string written = path;
  if (encoding.has_text()) {
    const std::string beside =
        path.substr(0, path.size() - kEnding.size()) + ".tokenizer.json";
    ABSL_RETURN_IF_ERROR(CheckOutputPath(beside, {arguments.model}));
    ABSL_ASSIGN_OR_RETURN(const std::string tokenizer, TokenizerFile(model));
    ABSL_RETURN_IF_ERROR(WriteAnywhere(beside, tokenizer));
    report["tokenizer"] = beside;
    written += " and " + beside;
  }
  ABSL_RETURN_IF_ERROR(WriteAnywhere(path, bytes));
  arguments.json ? PrintJson(report) : PrintPorts(report);
  std::cerr << "wrote " << written << '\n';
  return absl::OkStatus();
}

}  // namespace lockstep::client
