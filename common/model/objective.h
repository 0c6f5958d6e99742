// Turns a checked job's loss, optimizer and metrics into those of common/nn,
// which knows nothing of Protobuf.
#pragma once

#include "common/nn/metrics.h"
#include "common/nn/step_programs.h"
#include "proto/job.pb.h"
#include "proto/model.pb.h"
#include "proto/plan.pb.h"

namespace lockstep {

using MetricValues = google::protobuf::RepeatedPtrField<v1::MetricValue>;

Loss LossOf(const v1::JobSpec& job);
Optimizer OptimizerOf(const v1::JobSpec& job);
// What a step needs of the job to score rows, and to train on them too.
StepOptions ScoringOptions(const v1::JobSpec& job, const v1::Encoding& encoding,
                           bool weighted);
StepOptions TrainingOptions(const v1::JobSpec& job,
                            const v1::Encoding& encoding);
OutputMeaning MeaningOf(const v1::JobSpec& job, const v1::Encoding& encoding);
Metrics MetricsOf(const v1::JobSpec& job, const v1::Encoding& encoding);

// Appends the loss and then the job's metrics, in the job's order, with
// `prefix` before each name. `values` comes from Metrics::Read().
void AppendMetrics(const v1::JobSpec& job,
                   const std::map<std::string, double>& values,
                   std::string_view prefix, MetricValues& list);

}  // namespace lockstep
