// How `check` and `inspect` show a model's graph: its inputs, its layers and
// its outputs.
#pragma once

#include <string>

#include "client/display/output.h"
#include "common/model/model_outputs.h"
#include "common/nn/model_graph.h"

namespace lockstep::client {

// Prints a table of the inputs and layers, and then what the outputs learn. For
// a plain stack it leaves out what the order and the names already say.
void PrintGraph(const v1::JobSpec& job, const v1::Encoding& encoding,
                const ModelGraph& graph);

// An object with the lists `inputs`, `layers` and `outputs`.
Json GraphJson(const v1::JobSpec& job, const v1::Encoding& encoding,
               const ModelGraph& graph);

}  // namespace lockstep::client
