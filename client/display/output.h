// The two forms in which commands print their results on stdout: aligned tables
// for people, and one JSON object for programs.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "nlohmann/json.hpp"
#include "proto/model.pb.h"

namespace lockstep::client {

// Keeps its keys in the order in which they were added.
using Json = nlohmann::ordered_json;
// Rows of cells. The rows may differ in length.
using Table = std::vector<std::vector<std::string>>;

// Prints one line. Bytes that are not UTF-8 become U+FFFD.
void PrintJson(const Json& object);

// Null for an empty text.
Json TextOrNull(std::string_view text);

// Lines up the columns, and escapes any control characters.
void PrintTable(const Table& rows);

// A metric's value, with about as many digits as a person wants to compare.
std::string NumberText(double value);

// Such as "loss 0.1234  accuracy 0.9512".
std::string MetricsText(
    const google::protobuf::RepeatedPtrField<v1::MetricValue>& metrics);
// The same for one line of many, such as an epoch's. Of several outputs it
// shows the whole loss and a few metrics, which are validation's if there are
// any.
std::string BriefMetricsText(
    const google::protobuf::RepeatedPtrField<v1::MetricValue>& metrics);
// An object from each metric's name to its value.
Json MetricsJson(
    const google::protobuf::RepeatedPtrField<v1::MetricValue>& metrics);

}  // namespace lockstep::client
