// Stores the vocabularies of an encoding's ids as tensors. Model files and
// checkpoints have them, and so has the file in which a coordinator keeps them
// from the first pass on. docs/formats.md describes them.
#pragma once

#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "common/base/shared_span.h"
#include "common/tensors/file_source.h"
#include "common/tensors/safetensors.h"
#include "proto/plan.pb.h"

namespace lockstep {

// Adds those that are attached. The tensors share their bytes.
void AddIdTensors(const v1::Encoding& encoding, Safetensors& file);

// Call it after adding any other tensor. Those that followed a text would not
// be aligned, and could not be used where they lie.
void MoveIdTextsLast(Safetensors& file);

// Attaches them from `file`, which was parsed from `bytes`, without reading
// them. Returns the bytes of each tensor, in the order of AddIdTensors().
absl::StatusOr<std::vector<std::string_view>> AttachVocabularies(
    const Safetensors& file, const SharedBytes& bytes, v1::Encoding& encoding);
// Returns InvalidArgument unless each matches its digest.
absl::Status CheckVocabularies(const v1::Encoding& encoding);

// Reads them into memory from any such file, and checks them. Damage is
// InvalidArgument or DataLoss, and any other error is the file's own.
absl::Status ReadVocabularies(const FileSource& file, v1::Encoding& encoding);

}  // namespace lockstep
