// How `check` and `inspect` show a network and its encoding. Each column's kind
// describes it (common/data/columns); this lays that out as a table or as JSON.
#pragma once

#include "client/display/output.h"
#include "common/formats/model_file.h"

namespace lockstep::client {

// Prints a table of the columns, and then the graph.
void PrintDesign(const v1::JobSpec& job, const v1::Encoding& encoding,
                 const ModelGraph& graph);
// The same as a JSON object.
Json DesignJson(const v1::JobSpec& job, const v1::Encoding& encoding,
                const ModelGraph& graph);

// Prints how a saved model was trained, and then its design.
void PrintModel(const Model& model, bool json);

}  // namespace lockstep::client
