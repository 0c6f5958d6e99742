// Reads a text model's tokenizer from its files, whichever kind those show it
// to be.
#pragma once

#include "absl/status/statusor.h"
#include "common/interop/huggingface/model_files.h"
#include "proto/plan.pb.h"

namespace lockstep {

// The settings as transformers would read them, with the vocabulary. The length
// is at most `longest`. Errors are as in ModelFiles.
absl::StatusOr<v1::Tokenizer> ReadTokenizer(ModelFiles& files, int longest);

}  // namespace lockstep
