// `lockstep export --format transformers`: writes a fine-tuned classifier as
// the folder that transformers loads. common/interop/huggingface has the
// format.
#include <iostream>

#include "absl/status/status_macros.h"
#include "client/commands/models/export.h"
#include "client/display/output.h"
#include "common/interop/huggingface/transformers_folder.h"

namespace lockstep::client {

absl::Status ExportTransformers(const ExportOptions& options) {
  ABSL_ASSIGN_OR_RETURN(const Model model, LoadModel(options.model));
  ABSL_ASSIGN_OR_RETURN(const TransformersFolder folder,
                        WriteTransformersFolder(model, options.output));
  options.json ? PrintJson({{"model", options.output},
                            {"task", folder.task},
                            {"architecture", folder.architecture},
                            {"files", folder.files}})
               : PrintTable({{"task", folder.task},
                             {"architecture", folder.architecture}});
  std::cerr << "wrote " << options.output << '\n';
  return absl::OkStatus();
}

}  // namespace lockstep::client
