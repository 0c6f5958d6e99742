#include "common/job/monitor.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "glog/logging.h"
#include "proto/rules.pb.h"

namespace lockstep {
namespace {

// Returns nothing if the mode leaves the choice to a metric that is unknown.
std::optional<MetricDirection> MonitorDirection(std::string_view name,
                                                v1::EarlyStopping::Mode mode) {
  switch (mode) {
    case v1::EarlyStopping::MODE_MIN:
      return MetricDirection::kLowerIsBetter;
    case v1::EarlyStopping::MODE_MAX:
      return MetricDirection::kHigherIsBetter;
    case v1::EarlyStopping::MODE_AUTO:
    case v1::EarlyStopping_Mode_EarlyStopping_Mode_INT_MIN_SENTINEL_DO_NOT_USE_:
    case v1::EarlyStopping_Mode_EarlyStopping_Mode_INT_MAX_SENTINEL_DO_NOT_USE_:
      break;
  }
  if (name == "loss" || name == "val_loss")
    return MetricDirection::kLowerIsBetter;
  if (const auto metric = FindMetric(name)) return DirectionOf(*metric);
  return std::nullopt;
}

}  // namespace

MetricDirection DirectionOf(v1::Metric::KindCase metric) {
  switch (metric) {
    case v1::Metric::kMae:
    case v1::Metric::kMse:
    case v1::Metric::kRmse:
      return MetricDirection::kLowerIsBetter;
    case v1::Metric::kAccuracy:
    case v1::Metric::kTopKAccuracy:
    case v1::Metric::kAuc:
    case v1::Metric::kPrecision:
    case v1::Metric::kRecall:
    case v1::Metric::kF1:
    case v1::Metric::kR2:
      return MetricDirection::kHigherIsBetter;
    case v1::Metric::KIND_NOT_SET:
      break;
  }
  LOG(FATAL) << "the metric has no kind";
}

std::optional<v1::Metric::KindCase> FindMetric(std::string_view name) {
  const auto* const field = v1::Metric::descriptor()->FindFieldByName(
      absl::StripPrefix(name, "val_"));
  if (!field) return std::nullopt;
  // Protobuf numbers the cases of a oneof by their fields.
  return static_cast<v1::Metric::KindCase>(field->number());
}

std::string MonitoredMetric(std::string_view monitor) {
  const std::string lower = absl::AsciiStrToLower(monitor);
  std::string_view name = lower;
  const bool validation = absl::ConsumePrefix(&name, "val_");
  const auto& metrics = *v1::Metric::descriptor();
  for (int i = 0; i < metrics.field_count(); ++i) {
    const v1::Rule& rule = metrics.field(i)->options().GetExtension(v1::rule);
    if (std::ranges::count(rule.alias(), name) > 0)
      name = metrics.field(i)->name();
  }
  return absl::StrCat(validation ? "val_" : "", name);
}

double ScoreOf(const v1::EpochReport& epoch, std::string_view monitor,
               v1::EarlyStopping::Mode mode) {
  const std::string name = MonitoredMetric(monitor);
  const auto metric =
      std::ranges::find(epoch.metrics(), name, &v1::MetricValue::name);
  const std::optional<MetricDirection> direction = MonitorDirection(name, mode);
  if (metric == epoch.metrics().end() || !direction) return -INFINITY;
  return *direction == MetricDirection::kLowerIsBetter ? -metric->value()
                                                       : metric->value();
}

}  // namespace lockstep
