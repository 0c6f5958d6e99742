// How each of a model's outputs is to be read, by its loss and its labels.
// Metrics, predictions, reports and the ONNX export all start from this.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "common/data/features/network_ports.h"
#include "common/job/outputs.h"
#include "common/nn/metrics.h"
#include "common/nn/model_graph.h"
#include "proto/model.pb.h"

namespace lockstep {

struct ModelOutput {
  // What a prediction is.
  enum Form {
    kNumbers,    // In the labels' own units.
    kClass,      // For each label, the likeliest of its classes.
    kLikeliest,  // Of soft labels that exclude each other, or class_indices.
    kProbabilities,  // One for each soft label, or each reconstructed value.
    kValues,         // The network's own, in the ValuesShape().
    kMultiLabel,     // Those of the label's classes whose logits are above 0.
    kTags  // For each word of a text, the likeliest class at its first token.
  };

  // The first of its labels. All have the same classes.
  const v1::Label& label() const { return *target.labels[0]; }
  // What follows `prediction` in the name of its predictions: "_stars", or
  // nothing for an output without a name.
  std::string Suffix() const;
  // The columns of its labels. Some outputs have none.
  std::vector<std::string> Columns() const;
  // Empty for kNumbers and kValues. Under kLikeliest they are the label columns
  // or, for an array, its indices. A probability is that of "1" against "0".
  std::vector<std::string> Classes() const;
  // The one that precision, recall, f1 and auc are about. Empty unless the
  // output picks one of two classes.
  std::string PositiveClass() const;
  // Whether its predictions are among the Classes().
  bool PicksClasses() const {
    return form != kNumbers && form != kValues && form != kProbabilities;
  }
  // Whether a cell of some label is an array of numbers.
  bool HasArrays() const;
  Shape ValuesShape() const;

  JobOutput job;
  Target target;
  Form form = kNumbers;
  int64_t steps = 1;  // Of a window's horizon. Its labels repeat for each.
  OutputMeaning meaning;
};

// The encoding must fit the job, and outlive the result.
std::vector<ModelOutput> ModelOutputs(const v1::JobSpec& job,
                                      const v1::Encoding& encoding);

// How many values one cell of the label has.
int64_t ValueCountOf(const v1::Label& label);

Metrics MetricsOf(const v1::JobSpec& job, const v1::Encoding& encoding,
                  const ModelGraph& model);

// For rows whose labels all are masked or ignored. `place` says which they are.
absl::Status AllPaddingError(std::string_view place);

using MetricValues = google::protobuf::RepeatedPtrField<v1::MetricValue>;

// Appends what Metrics::Read() gave, with `prefix` before each name.
void AppendMetrics(const NamedValues& values, std::string_view prefix,
                   MetricValues& list);

}  // namespace lockstep
