// The `monitor` and `mode` keys, by which early stopping, reduce_on_plateau and
// checkpoint.keep_best each choose a metric and say which way is better.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/types/span.h"
#include "proto/job.pb.h"
#include "proto/model.pb.h"

namespace lockstep {

enum class MetricDirection { kLowerIsBetter, kHigherIsBetter };

// Requires that `metric` is not KIND_NOT_SET.
MetricDirection DirectionOf(v1::Metric::KindCase metric);

// The names of all that an epoch of the job reports, in order.
std::vector<std::string> ReportedMetrics(const v1::JobSpec& job);

// Which of the `names` a `monitor` key means. The key may use an alias and any
// letter case: "val_income_ACC" finds "val_Income_accuracy".
std::optional<size_t> FindMonitored(std::string_view monitor,
                                    absl::Span<const std::string> names);

// The name under which the job reports it, or the key itself if it does not.
std::string MonitoredMetric(const v1::JobSpec& job, std::string_view monitor);

bool ImprovesByRising(const v1::JobSpec& job, std::string_view monitor,
                      v1::EarlyStopping::Mode mode);

// The epoch's value of the monitored metric, signed so that higher is better.
// It is minus infinity if the epoch has no such metric.
double ScoreOf(const v1::EpochReport& epoch, std::string_view monitor,
               v1::EarlyStopping::Mode mode);

}  // namespace lockstep
