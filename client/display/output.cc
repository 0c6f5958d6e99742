#include "client/display/output.h"

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <iostream>

#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "common/base/messages.h"
#include "common/data/paths/locations.h"
#include "common/data/storage/storage.h"

namespace lockstep::client {
namespace {

size_t Characters(std::string_view text) {
  return std::ranges::count_if(text,
                               [](char byte) { return (byte & 0xC0) != 0x80; });
}

}  // namespace

void PrintJson(const Json& object) {
  std::cout << object.dump(-1, ' ', false, Json::error_handler_t::replace)
            << '\n';
}

void PrintTable(const Table& rows) {
  std::vector<size_t> widths;
  for (const auto& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t i = 0; i + 1 < row.size(); ++i)
      widths[i] = std::max(widths[i], Characters(Printable(row[i])));
  }
  for (const auto& row : rows) {
    std::string line;
    for (size_t i = 0; i < row.size(); ++i) {
      const std::string text = Printable(row[i]);
      line += text;
      if (i + 1 < row.size())
        line.append(widths[i] + 2 - Characters(text), ' ');
    }
    std::cout << absl::StripTrailingAsciiWhitespace(line) << '\n';
  }
}

std::string NumberText(double value) {
  const double size = std::abs(value);
  if (size != 0 && (size < 0.001 || size >= 1e12))
    return absl::StrFormat("%.3e", value);
  return absl::StrFormat("%.*f", size < 1000 ? 4 : 1, value);
}

std::string MetricsText(const MetricValues& metrics) {
  return absl::StrJoin(
      metrics, "  ", [](std::string* out, const v1::MetricValue& metric) {
        absl::StrAppend(out, metric.name(), " ", NumberText(metric.value()));
      });
}

Json MetricsJson(const MetricValues& metrics) {
  Json object = Json::object();
  for (const v1::MetricValue& metric : metrics)
    object[std::string(metric.name())] = metric.value();
  return object;
}

absl::Status CheckOutputPath(const std::string& path,
                             absl::Span<const std::string> inputs) {
  std::error_code ignored;
  for (const std::string& input : inputs) {
    if (path == input || std::filesystem::equivalent(path, input, ignored)) {
      return BadInput("writing %s would destroy an input; name another file",
                      path);
    }
  }
  // Opening a pipe only to close it would end its reader.
  if (std::filesystem::is_fifo(path, ignored)) return absl::OkStatus();
  absl::Status created = CreateAnywhere(path).status();
  if (created.ok() || HasScheme(path)) return created;
  return BadInput(
      "%s; name a file in a folder that exists and that you may write to",
      created.message());
}

absl::Status CheckModelPath(const std::string& path,
                            absl::Span<const std::string> inputs) {
  ABSL_RETURN_IF_ERROR(CheckOutputPath(path, inputs));
  const std::string extension =
      absl::AsciiStrToLower(std::filesystem::path(path).extension().string());
  for (const char* other : {".csv", ".tsv", ".parquet", ".gz", ".yaml", ".yml",
                            ".onnx", ".keras", ".h5"}) {
    if (extension == other) {
      return BadInput("a model is no %s file; end the name %s in .safetensors",
                      other, path);
    }
  }
  return absl::OkStatus();
}

}  // namespace lockstep::client
