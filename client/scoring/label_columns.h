// Chooses the columns from which a file's labels are read. Each function adds
// them to `names`, and returns where each of LabelColumns() then is. A label
// that is not read is at kBlankColumn, and so is missing in every row.
#pragma once

#include <string>
#include <vector>

#include "client/scoring/input_files.h"
#include "common/data/features/network_ports.h"
#include "common/data/tables/table_file.h"
#include "proto/model.pb.h"

namespace lockstep::client {

// For `evaluate`. Of several outputs, a file may lack all the labels of some.
std::vector<int> AddLabelColumns(const InputFiles& inputs,
                                 const TableFile& file,
                                 std::vector<std::string>& names);

// Whether the output forecasts numbers from their own past, among other things.
bool ReadsOwnPast(const v1::Encoding& encoding, const Target& output);
// For `predict`, which reads only the labels of those, to notice their gaps.
std::vector<int> AddOwnPastColumns(const v1::Encoding& encoding,
                                   std::vector<std::string>& names);

}  // namespace lockstep::client
