// `lockstep export --format onnx`: writes a model as ONNX, and lists the
// graph's inputs and outputs. common/interop/onnx builds the graph.
#include <iostream>

#include "absl/status/status_macros.h"
#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "client/commands/models/export.h"
#include "client/commands/output_path.h"
#include "client/display/output.h"
#include "common/base/messages.h"
#include "common/data/features/row_layout.h"
#include "common/data/storage/any_path.h"
#include "common/data/storage/storage.h"
#include "common/interop/huggingface/tokenizer_file.h"
#include "common/interop/onnx/parts.h"
#include "common/model/model_outputs.h"
#include "glog/logging.h"

namespace lockstep::client {
namespace {

constexpr std::string_view kOnnxEnding = ".onnx";

std::string_view OnnxTypeName(OnnxGraph::Type type) {
  switch (type) {
    case OnnxGraph::kFloat:
      return "float32";
    case OnnxGraph::kDouble:
      return "float64";
    case OnnxGraph::kInt64:
      return "int64";
    case OnnxGraph::kString:
      return "string";
  }
  LOG(FATAL) << "unknown ONNX type " << static_cast<int>(type);
}

Json PortsJson(const std::vector<OnnxGraph::Port>& ports) {
  Json list = Json::array();
  for (const OnnxGraph::Port& port : ports) {
    Json shape = {"rows"};
    for (const int64_t size : port.row)
      shape.push_back(size == OnnxGraph::kTokens ? Json("tokens") : Json(size));
    list.push_back({{"name", port.name},
                    {"type", OnnxTypeName(port.type)},
                    {"shape", shape},
                    {"meaning", port.meaning}});
  }
  return list;
}

std::vector<std::string> PortCells(const Json& port) {
  return {port["name"], port["type"],
          absl::StrReplaceAll(port["shape"].dump(), {{"\"", ""}, {",", ", "}}),
          port["meaning"]};
}

}  // namespace

absl::Status ExportOnnx(const ExportOptions& options) {
  const std::string& path = options.output;
  if (!absl::EndsWithIgnoreCase(path, kOnnxEnding)) {
    return BadInput(
        "cannot write %s as ONNX; end the name in .onnx, or add --format "
        "mlflow or --format transformers for a folder",
        path);
  }
  ABSL_RETURN_IF_ERROR(CheckOutputPath(path, {options.model}));
  ABSL_ASSIGN_OR_RETURN(const Model model, LoadModel(options.model));
  const v1::Encoding& encoding = model.info.encoding();

  OnnxGraph graph;
  ABSL_ASSIGN_OR_RETURN(const OnnxValue rows, AddInputs(model, graph));
  ABSL_ASSIGN_OR_RETURN(const std::vector<OnnxValue> outputs,
                        AddNetwork(model, rows, graph));
  AddOutputs(model, outputs, options.prediction_column, graph);
  const auto list = [](const std::vector<std::string>& names) {
    return Json(names).dump(-1, ' ', false, Json::error_handler_t::replace);
  };
  std::map<std::string, std::string> metadata = {
      {"digest", model.info.outcome().digest()},
      {"labels", list(LabelColumns(encoding))}};
  for (const ModelOutput& output : ModelOutputs(model.info.job(), encoding)) {
    metadata["labels" + output.Suffix()] = list(output.Columns());
    if (output.PicksClasses())
      metadata["classes" + output.Suffix()] = list(output.Classes());
  }
  ABSL_ASSIGN_OR_RETURN(const std::string bytes,
                        graph.Serialize(model.info.job().name(), metadata));

  Json report = {{"model", path},
                 {"tokenizer", nullptr},
                 {"inputs", PortsJson(graph.inputs())},
                 {"outputs", PortsJson(graph.outputs())}};
  std::string written = path;
  ABSL_ASSIGN_OR_RETURN(const std::vector<TokenizerFile> tokenizers,
                        TokenizerFiles(model));
  for (const TokenizerFile& tokenizer : tokenizers) {
    const std::string beside =
        path.substr(0, path.size() - kOnnxEnding.size()) + tokenizer.ending;
    ABSL_RETURN_IF_ERROR(CheckOutputPath(beside, {options.model}));
    ABSL_RETURN_IF_ERROR(WriteAnywhere(beside, tokenizer.contents));
    if (tokenizer.input.empty()) {
      report["tokenizer"] = beside;
    } else {
      report["tokenizers"][tokenizer.input] = beside;
    }
    written += " and " + beside;
  }
  ABSL_RETURN_IF_ERROR(WriteAnywhere(path, bytes));
  options.json ? PrintJson(report)
               : PrintPorts(report, {"input", "output"}, PortCells);
  std::cerr << "wrote " << written << '\n';
  return absl::OkStatus();
}

}  // namespace lockstep::client
