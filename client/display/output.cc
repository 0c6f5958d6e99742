#include "client/display/output.h"

#include <algorithm>
#include <cmath>
#include <iostream>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "common/base/messages.h"

namespace lockstep::client {
namespace {

// Counts UTF-8 code points, by leaving out the continuation bytes.
size_t Characters(std::string_view text) {
  return std::ranges::count_if(text,
                               [](char byte) { return (byte & 0xC0) != 0x80; });
}

}  // namespace

void PrintJson(const Json& object) {
  std::cout << object.dump(-1, ' ', false, Json::error_handler_t::replace)
            << '\n';
}

Json TextOrNull(std::string_view text) {
  return text.empty() ? Json() : Json(text);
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

std::string MetricsText(
    const google::protobuf::RepeatedPtrField<v1::MetricValue>& metrics) {
  return absl::StrJoin(
      metrics, "  ", [](std::string* out, const v1::MetricValue& metric) {
        absl::StrAppend(out, metric.name(), " ", NumberText(metric.value()));
      });
}

std::string BriefMetricsText(
    const google::protobuf::RepeatedPtrField<v1::MetricValue>& metrics) {
  constexpr size_t kMostShown = 4;
  const bool validates =
      std::ranges::count(metrics, "val_loss", &v1::MetricValue::name) > 0;
  google::protobuf::RepeatedPtrField<v1::MetricValue> shown;
  std::vector<const v1::MetricValue*> own_losses;
  std::vector<const v1::MetricValue*> others;
  for (const v1::MetricValue& metric : metrics) {
    const std::string& name = metric.name();
    if (name == "loss" || name == "val_loss") {
      *shown.Add() = metric;
    } else if (name.starts_with("val_") == validates) {
      (name.ends_with("_loss") ? own_losses : others).push_back(&metric);
    }
  }
  if (own_losses.empty()) return MetricsText(metrics);
  const auto& rest = others.empty() ? own_losses : others;
  for (size_t i = 0; i < std::min(rest.size(), kMostShown); ++i)
    *shown.Add() = *rest[i];
  return MetricsText(shown) + (rest.size() > kMostShown ? "  ..." : "");
}

Json MetricsJson(
    const google::protobuf::RepeatedPtrField<v1::MetricValue>& metrics) {
  Json object = Json::object();
  for (const v1::MetricValue& metric : metrics)
    object[std::string(metric.name())] = metric.value();
  return object;
}

}  // namespace lockstep::client
