// How `check` and `inspect` show what turns a job's rows into sequences: the
// vocabulary or the pretrained encoder of its text, and its windows.
#pragma once

#include <string>

#include "client/display/output.h"
#include "proto/plan.pb.h"

namespace lockstep::client {

// Adds the group_by and order_by columns to the table of columns.
void AddKeyColumns(const v1::WindowEncoding& window, Table& table);
// The lines that follow that table. Empty without a text or a window.
std::string SequenceText(const v1::JobSpec& job, const v1::Encoding& encoding);

// A list with each of the texts.
Json TextsJson(const v1::Encoding& encoding);
// Null for a job without a window.
Json WindowJson(const v1::JobSpec& job);

// "OWNER/NAME at COMMIT"
std::string EncoderName(const v1::Encoder& encoder);
Json EncoderJson(const v1::Encoder& encoder);

}  // namespace lockstep::client
