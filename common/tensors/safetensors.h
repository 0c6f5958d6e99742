// Reads and writes the safetensors container, in which models, checkpoints and
// pretrained encoders are stored: a JSON header, then the tensors' bytes. It
// knows nothing of what they mean, which is for common/formats.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/cord.h"
#include "absl/types/span.h"
#include "common/base/shape.h"

namespace lockstep {

// The largest model file. It also has to fit a checkpoint, which holds up to
// five numbers for each weight.
inline constexpr int64_t kMaxModelBytes = 6 * kMaxWeights * sizeof(float);
// The longest header that the safetensors library reads. No model has a longer
// one. A checkpoint may, since it also holds the plan and the history.
inline constexpr int64_t kMaxPortableHeaderBytes = 100'000'000;

// What both forms of a file below have.
struct SafetensorsMetadata {
  // Empty if the key is absent.
  std::string_view Metadata(const std::string& key) const;

  std::map<std::string, std::string> metadata;
};

// A file's header alone, for those who pass its tensors on without holding
// them. A damaged file is InvalidArgument, with a message such as "it is cut
// short" for the caller to put a name before.
struct SafetensorsHeader : SafetensorsMetadata {
  // This many bytes at the start of a file tell the length of its header.
  static constexpr int64_t kPrefixBytes = 9;

  struct Entry {
    std::string name;
    Shape shape;
    std::string type;
    int64_t offset = 0;  // From the start of the file that was parsed.
    int64_t size = 0;
  };

  // `start` is the start of a file of `file_size` bytes. Length() needs its
  // prefix, and Parse() as much as Length() returns.
  static absl::StatusOr<int64_t> Length(std::string_view start,
                                        int64_t file_size);
  static absl::StatusOr<SafetensorsHeader> Parse(std::string_view start,
                                                 int64_t file_size);

  // The header of a file in which the entries lie end to end, in their order.
  // The same contents always give the same bytes.
  std::string Serialize() const;

  std::vector<Entry> entries;  // In the order of their bytes.
};

// The contents of one file. It points to the tensors' bytes.
struct Safetensors : SafetensorsMetadata {
  struct Tensor {
    std::string name;
    Shape shape;
    std::string_view bytes;
    std::string type = "F32";
    std::shared_ptr<const void> owner;  // Of the bytes. It may be null.
  };

  // The tensors point into `file`. It fails as SafetensorsHeader does.
  static absl::StatusOr<Safetensors> Parse(std::string_view file);

  // Null if there is none.
  const Tensor* Find(std::string_view name) const;

  // Adds a float32 tensor that points into `values`.
  void Add(const std::string& name, const Shape& shape,
           absl::Span<const float> values,
           std::shared_ptr<const void> owner = nullptr);

  // The file's bytes. They point to those of the tensors, which must stay
  // as they are. It shares their owners.
  absl::Cord View() const;
  // A copy of them.
  std::string Serialize() const { return std::string(View()); }

  std::vector<Tensor> tensors;  // In the order of their bytes.
};

}  // namespace lockstep
