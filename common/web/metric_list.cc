#include "common/web/metric_list.h"

#include "common/os/resource_limits.h"
#include "prometheus/text_serializer.h"

namespace lockstep {

MetricList::MetricList(const Credentials& credentials) {
  Add("process_resident_memory_bytes", "Memory in use.", ResidentMemory());
  if (!credentials.secured()) return;
  Add("lockstep_certificate_expiry_timestamp_seconds",
      "When the daemon's certificate expires.",
      absl::ToUnixSeconds(credentials.expiry));
}

void MetricList::Add(const std::string& name, const std::string& help,
                     double value, Labels labels) {
  Family& family = families_[name];
  family.help = help;
  family.values.emplace_back(std::move(labels), value);
}

std::string MetricList::Text() const {
  std::vector<prometheus::MetricFamily> all;
  for (const auto& [name, own] : families_) {
    all.push_back({name, own.help,
                   name.ends_with("_total") ? prometheus::MetricType::Counter
                                            : prometheus::MetricType::Gauge});
    for (const auto& [labels, value] : own.values) {
      prometheus::ClientMetric& metric = all.back().metric.emplace_back();
      for (const auto& [label, text] : labels)
        metric.label.push_back({label, text});
      metric.counter.value = metric.gauge.value = value;
    }
  }
  return prometheus::TextSerializer().Serialize(all);
}

}  // namespace lockstep
