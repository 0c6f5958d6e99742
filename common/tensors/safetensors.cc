#include "common/tensors/safetensors.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <cstring>
#include <stdexcept>

#include "common/base/messages.h"
#include "nlohmann/json.hpp"

namespace lockstep {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr size_t kLengthBytes = sizeof(uint64_t);
constexpr uint64_t kMaxHeaderBytes = 1 << 30;
constexpr int kMaxHeaderValues = 200'000;

}  // namespace

absl::StatusOr<Safetensors> Safetensors::Parse(std::string_view file) try {
  uint64_t length = 0;
  if (file.size() > kLengthBytes)
    std::memcpy(&length, file.data(), kLengthBytes);
  if (length == 0 || length > kMaxHeaderBytes || file[kLengthBytes] != '{')
    return BadInput("it is not a safetensors file");
  if (length > file.size() - kLengthBytes) return BadInput("it is cut short");
  const std::string_view data = file.substr(kLengthBytes + length);

  Safetensors parsed;
  // A parsed JSON value takes far more memory than its text, so their number is
  // limited. Even the largest model has few.
  int values = 0;
  const auto count = [&](int /*depth*/, nlohmann::json::parse_event_t /*event*/,
                         nlohmann::json& /*value*/) {
    if (++values > kMaxHeaderValues) throw std::length_error("header");
    return true;
  };
  const auto header =
      nlohmann::json::parse(file.substr(kLengthBytes, length), count);
  for (const auto& [name, entry] : header.items()) {
    if (name == "__metadata__") {
      entry.get_to(parsed.metadata);
      continue;
    }
    const auto [begin, end] =
        entry.at("data_offsets").get<std::array<uint64_t, 2>>();
    if (begin > end || end > data.size()) return BadInput("it is cut short");
    const auto shape = entry.at("shape").get<Shape>();
    parsed.tensors.push_back(
        {name, shape, data.substr(begin, end - begin), entry.at("dtype")});
  }
  return parsed;
} catch (const std::exception&) {
  return BadInput("its header is damaged");
}

std::string_view Safetensors::Metadata(const std::string& key) const {
  const auto entry = metadata.find(key);
  return entry == metadata.end() ? std::string_view() : entry->second;
}

const Safetensors::Tensor* Safetensors::Find(std::string_view name) const {
  const auto tensor = std::ranges::find(tensors, name, &Tensor::name);
  return tensor == tensors.end() ? nullptr : &*tensor;
}

void Safetensors::Add(const std::string& name, const Shape& shape,
                      absl::Span<const float> values) {
  tensors.push_back({name,
                     shape,
                     {reinterpret_cast<const char*>(values.data()),
                      values.size() * sizeof(float)}});
}

std::string Safetensors::Serialize() const {
  nlohmann::json entries = {{"__metadata__", metadata}};
  size_t size = 0;
  for (const Tensor& tensor : tensors) {
    entries[tensor.name] = {
        {"dtype", tensor.type},
        {"shape", tensor.shape},
        {"data_offsets", {size, size + tensor.bytes.size()}}};
    size += tensor.bytes.size();
  }
  std::string header = entries.dump();
  header.resize((header.size() + 7) / 8 * 8, ' ');
  const uint64_t length = header.size();

  std::string file(reinterpret_cast<const char*>(&length), kLengthBytes);
  file.reserve(kLengthBytes + length + size);
  file += header;
  for (const Tensor& tensor : tensors) file += tensor.bytes;
  return file;
}

}  // namespace lockstep
