// Reads and writes the safetensors container, in which models, checkpoints and
// pretrained encoders are stored: a JSON header, then the tensors' bytes. It
// knows nothing of what they mean, which is for common/formats.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "common/base/shape.h"

namespace lockstep {

// The largest model file. It also has to fit a checkpoint, which holds up to
// four numbers for each weight.
inline constexpr int64_t kMaxModelBytes = int64_t{5} << 30;
// The longest header that the safetensors library reads. No model has a longer
// one. A checkpoint may, since it also holds the plan and the history.
inline constexpr int64_t kMaxPortableHeaderBytes = 100'000'000;

// The contents of one file. It does not own the tensors' bytes.
struct Safetensors {
  struct Tensor {
    std::string name;
    Shape shape;
    std::string_view bytes;
    std::string type = "F32";
  };

  std::map<std::string, std::string> metadata;
  std::vector<Tensor> tensors;

  // The tensors point into `file`. A damaged file is InvalidArgument, with a
  // message such as "it is cut short" for the caller to put a name before.
  static absl::StatusOr<Safetensors> Parse(std::string_view file);

  // Empty if the key is absent.
  std::string_view Metadata(const std::string& key) const;
  // Null if there is none.
  const Tensor* Find(std::string_view name) const;

  // Adds a float32 tensor that points into `values`.
  void Add(const std::string& name, const Shape& shape,
           absl::Span<const float> values);

  // The same contents always give the same bytes.
  std::string Serialize() const;
};

}  // namespace lockstep
