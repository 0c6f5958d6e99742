#include "common/job/monitor.h"

#include <cmath>
#include <map>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "common/job/job_rules.h"
#include "common/job/outputs.h"
#include "glog/logging.h"
#include "proto/rules.pb.h"

namespace lockstep {
namespace {

// What `name` has before its last words, if those are `ending`.
std::optional<std::string_view> StemBefore(std::string_view ending,
                                           std::string_view name) {
  if (!absl::EndsWithIgnoreCase(name, ending)) return std::nullopt;
  name.remove_suffix(ending.size());
  if (!name.empty() && !name.ends_with('_')) return std::nullopt;
  return name;
}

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
  if (StemBefore("loss", name)) return MetricDirection::kLowerIsBetter;
  const auto& metrics = *v1::Metric::descriptor();
  for (int i = 0; i < metrics.field_count(); ++i) {
    if (!StemBefore(metrics.field(i)->name(), name)) continue;
    // Protobuf numbers the cases of a oneof by their fields.
    return DirectionOf(
        static_cast<v1::Metric::KindCase>(metrics.field(i)->number()));
  }
  return std::nullopt;
}

// What a monitor may mean: itself, or else the same with a metric's name for
// an alias at its end. A longer alias comes first.
std::vector<std::string> MonitorSpellings(std::string_view monitor) {
  std::multimap<size_t, std::string> by_stem;
  const auto& metrics = *v1::Metric::descriptor();
  for (int i = 0; i < metrics.field_count(); ++i) {
    const v1::Rule& rule = metrics.field(i)->options().GetExtension(v1::rule);
    for (const std::string& alias : rule.alias()) {
      if (const auto stem = StemBefore(alias, monitor)) {
        by_stem.emplace(stem->size(),
                        absl::StrCat(*stem, metrics.field(i)->name()));
      }
    }
  }
  std::vector<std::string> spellings = {std::string(monitor)};
  spellings.reserve(1 + by_stem.size());
  for (auto& [size, spelling] : by_stem)
    spellings.push_back(std::move(spelling));
  return spellings;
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
    case v1::Metric::kMicroF1:
    case v1::Metric::kMacroF1:
    case v1::Metric::kEntityF1:
    case v1::Metric::kR2:
      return MetricDirection::kHigherIsBetter;
    case v1::Metric::KIND_NOT_SET:
      break;
  }
  LOG(FATAL) << "the metric has no kind";
}

std::vector<std::string> ReportedMetrics(const v1::JobSpec& job) {
  std::vector<std::string> names = {"loss"};
  for (const JobOutput& output : OutputsOf(job)) {
    if (job.outputs_size() > 1 && !output.by_graph)
      names.push_back(output.MetricName("loss"));
    for (const v1::Metric& metric : output.spec.metrics())
      names.push_back(output.MetricName(CaseName(metric)));
  }
  const size_t of_training = names.size();
  for (size_t i = 0; HasValidation(job) && i < of_training; ++i)
    names.push_back("val_" + names[i]);
  return names;
}

std::optional<size_t> FindMonitored(std::string_view monitor,
                                    absl::Span<const std::string> names) {
  for (const std::string& spelling : MonitorSpellings(monitor)) {
    for (size_t i = 0; i < names.size(); ++i) {
      if (absl::EqualsIgnoreCase(names[i], spelling)) return i;
    }
  }
  return std::nullopt;
}

std::string MonitoredMetric(const v1::JobSpec& job, std::string_view monitor) {
  const std::vector<std::string> names = ReportedMetrics(job);
  const std::optional<size_t> found = FindMonitored(monitor, names);
  return found ? names[*found] : std::string(monitor);
}

bool ImprovesByRising(const v1::JobSpec& job, std::string_view monitor,
                      v1::EarlyStopping::Mode mode) {
  return MonitorDirection(MonitoredMetric(job, monitor), mode) ==
         MetricDirection::kHigherIsBetter;
}

double ScoreOf(const v1::EpochReport& epoch, std::string_view monitor,
               v1::EarlyStopping::Mode mode) {
  std::vector<std::string> names;
  names.reserve(epoch.metrics_size());
  for (const v1::MetricValue& metric : epoch.metrics())
    names.push_back(metric.name());
  const std::optional<size_t> found = FindMonitored(monitor, names);
  if (!found) return -INFINITY;
  const auto direction = MonitorDirection(names[*found], mode);
  if (!direction) return -INFINITY;
  const double value = epoch.metrics(static_cast<int>(*found)).value();
  return *direction == MetricDirection::kLowerIsBetter ? -value : value;
}

}  // namespace lockstep
