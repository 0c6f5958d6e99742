#pragma once

#include <string>

#include "client/display/output.h"
#include "proto/plan.pb.h"

namespace lockstep::client {

// How `check` and `inspect` show a job's text and its windows.

// Adds rows of column, use and encoding.
void AddSequenceColumns(const v1::Encoding& encoding, Table& table);
// Whole lines, or nothing.
std::string SequenceText(const v1::JobSpec& job, const v1::Encoding& encoding);

// Each is null for a job without that key.
Json TextJson(const v1::Encoding& encoding);
Json WindowJson(const v1::JobSpec& job);

// "OWNER/NAME at COMMIT"
std::string EncoderName(const v1::Encoder& encoder);
Json EncoderJson(const v1::Encoder& encoder);

}  // namespace lockstep::client
