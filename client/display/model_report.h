// Shows a network and its encoding, for a job that is checked or a saved model.
#pragma once

#include "client/display/output.h"
#include "common/formats/model_file.h"

namespace lockstep::client {

// Prints a table of the columns and a table of the layers.
void PrintDesign(const v1::JobSpec& job, const v1::Encoding& encoding,
                 const Architecture& architecture);
Json DesignJson(const v1::JobSpec& job, const v1::Encoding& encoding,
                const Architecture& architecture);

void PrintModel(const Model& model, bool json);

}  // namespace lockstep::client
