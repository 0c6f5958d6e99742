// How the commands print their results, and where they may write them.
#pragma once

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "common/model/objective.h"
#include "nlohmann/json.hpp"

namespace lockstep::client {

using Json = nlohmann::ordered_json;
using Table = std::vector<std::vector<std::string>>;

void PrintJson(const Json& object);

// Lines up the columns, and escapes any control characters.
void PrintTable(const Table& rows);

std::string NumberText(double value);
// "loss 0.1234  accuracy 0.9512"
std::string MetricsText(const MetricValues& metrics);
Json MetricsJson(const MetricValues& metrics);

// Fails before any work is done if `path` cannot be written, or if writing it
// would destroy one of the `inputs`.
absl::Status CheckOutputPath(const std::string& path,
                             absl::Span<const std::string> inputs = {});

// The same, and it refuses a name such as data.csv, which is surely a slip.
absl::Status CheckModelPath(const std::string& path,
                            absl::Span<const std::string> inputs = {});

}  // namespace lockstep::client
