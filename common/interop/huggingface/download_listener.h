// How the code that downloads a model reports progress, without knowing how it
// is shown. The client draws a bar.
#pragma once

#include <cstdint>
#include <string>

namespace lockstep {

// Hears only of transfers that are large enough to keep a user waiting, one at
// a time and on the thread that asked for them. A retry is a new transfer.
class DownloadListener {
 public:
  virtual ~DownloadListener() = default;

  // `title` is such as "downloading model.safetensors of OWNER/NAME".
  virtual void OnStart(const std::string& title, int64_t bytes) = 0;
  // `share` is from 0 to 1.
  virtual void OnProgress(double share) = 0;
  // Follows each OnStart(), whether or not the transfer succeeded.
  virtual void OnEnd() = 0;
};

}  // namespace lockstep
