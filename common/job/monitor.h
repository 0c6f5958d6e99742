// The `monitor` and `mode` keys, by which early stopping, reduce_on_plateau and
// checkpoint.keep_best each choose a metric and say which way is better.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "proto/job.pb.h"
#include "proto/model.pb.h"

namespace lockstep {

enum class MetricDirection { kLowerIsBetter, kHigherIsBetter };

// Requires that `metric` is not KIND_NOT_SET.
MetricDirection DirectionOf(v1::Metric::KindCase metric);

// The metric that is reported under `name`, with or without "val_". Returns
// nothing for the loss, and for a name that no metric has.
std::optional<v1::Metric::KindCase> FindMetric(std::string_view name);

// The name under which the metric in a `monitor` key is reported. The key may
// use an alias and any letter case: "val_ACC" gives "val_accuracy".
std::string MonitoredMetric(std::string_view monitor);

// The epoch's value of the monitored metric, signed so that higher is better.
// It is minus infinity if the epoch has no such metric.
double ScoreOf(const v1::EpochReport& epoch, std::string_view monitor,
               v1::EarlyStopping::Mode mode);

}  // namespace lockstep
