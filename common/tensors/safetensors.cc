#include "common/tensors/safetensors.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <cstring>
#include <stdexcept>
#include <utility>

#include "absl/status/status_macros.h"
#include "common/base/messages.h"
#include "common/base/pages.h"
#include "nlohmann/json.hpp"

namespace lockstep {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr size_t kLengthBytes = sizeof(uint64_t);
constexpr uint64_t kMaxHeaderBytes = 1 << 30;
constexpr int kMaxHeaderValues = 200'000;

}  // namespace

std::string_view SafetensorsMetadata::Metadata(const std::string& key) const {
  const auto entry = metadata.find(key);
  return entry == metadata.end() ? std::string_view() : entry->second;
}

absl::StatusOr<int64_t> SafetensorsHeader::Length(std::string_view start,
                                                  int64_t file_size) {
  uint64_t length = 0;
  if (start.size() > kLengthBytes)
    std::memcpy(&length, start.data(), kLengthBytes);
  if (length == 0 || length > kMaxHeaderBytes || start[kLengthBytes] != '{')
    return BadInput("it is not a safetensors file");
  if (length > file_size - kLengthBytes) return BadInput("it is cut short");
  return kLengthBytes + length;
}

absl::StatusOr<SafetensorsHeader> SafetensorsHeader::Parse(
    std::string_view start, int64_t file_size) try {
  ABSL_ASSIGN_OR_RETURN(const int64_t length, Length(start, file_size));
  SafetensorsHeader parsed;
  // A parsed JSON value takes far more memory than its text, so their number is
  // limited. Even the largest model has few.
  int values = 0;
  const auto count = [&](int /*depth*/, nlohmann::json::parse_event_t /*event*/,
                         nlohmann::json& /*value*/) {
    if (++values > kMaxHeaderValues) throw std::length_error("header");
    return true;
  };
  const auto header = nlohmann::json::parse(
      start.substr(kLengthBytes, length - kLengthBytes), count);
  for (const auto& [name, entry] : header.items()) {
    if (name == "__metadata__") {
      entry.get_to(parsed.metadata);
      continue;
    }
    const auto [begin, end] =
        entry.at("data_offsets").get<std::array<uint64_t, 2>>();
    if (begin > end || std::cmp_greater(end, file_size - length))
      return BadInput("it is cut short");
    parsed.entries.push_back({name, entry.at("shape").get<Shape>(),
                              entry.at("dtype"),
                              static_cast<int64_t>(length + begin),
                              static_cast<int64_t>(end - begin)});
  }
  std::ranges::stable_sort(parsed.entries, {}, &Entry::offset);
  return parsed;
} catch (const std::exception&) {
  return BadInput("its header is damaged");
}

std::string SafetensorsHeader::Serialize() const {
  // The tensors of a mapped model start on a cache line. An encoder's file has
  // no metadata, and models store the digest of its bytes.
  const size_t alignment = metadata.empty() ? 8 : 64;
  nlohmann::json json = {{"__metadata__", metadata}};
  int64_t size = 0;
  for (const Entry& entry : entries) {
    json[entry.name] = {{"dtype", entry.type},
                        {"shape", entry.shape},
                        {"data_offsets", {size, size + entry.size}}};
    size += entry.size;
  }
  std::string header = std::string(kLengthBytes, ' ') + json.dump();
  header.resize((header.size() + alignment - 1) / alignment * alignment, ' ');
  const uint64_t length = header.size() - kLengthBytes;
  std::memcpy(header.data(), &length, kLengthBytes);
  return header;
}

absl::StatusOr<Safetensors> Safetensors::Parse(std::string_view file) {
  ABSL_ASSIGN_OR_RETURN(SafetensorsHeader header,
                        SafetensorsHeader::Parse(file, std::ssize(file)));
  Safetensors parsed;
  parsed.metadata = std::move(header.metadata);
  for (const auto& [name, shape, type, offset, size] : header.entries)
    parsed.tensors.push_back({name, shape, file.substr(offset, size), type});
  return parsed;
}

const Safetensors::Tensor* Safetensors::Find(std::string_view name) const {
  const auto tensor = std::ranges::find(tensors, name, &Tensor::name);
  return tensor == tensors.end() ? nullptr : &*tensor;
}

void Safetensors::Add(const std::string& name, const Shape& shape,
                      absl::Span<const float> values,
                      std::shared_ptr<const void> owner) {
  tensors.push_back({name, shape, BytesOf(values), "F32", std::move(owner)});
}

absl::Cord Safetensors::View() const {
  SafetensorsHeader header;
  header.metadata = metadata;
  for (const auto& [name, shape, bytes, type, owner] : tensors)
    header.entries.push_back({name, shape, type, 0, std::ssize(bytes)});
  absl::Cord file(header.Serialize());
  for (const Tensor& tensor : tensors) {
    file.Append(
        absl::MakeCordFromExternal(tensor.bytes, [owner = tensor.owner] {}));
  }
  return file;
}

}  // namespace lockstep
