#include "common/data/arrays/numpy_arrays.h"

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <map>
#include <memory>
#include <numeric>
#include <string>
#include <type_traits>

#include "absl/status/status_macros.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "arrow/util/float16.h"
#include "common/base/messages.h"
#include "common/data/paths/limits.h"
#include "zip.h"

namespace lockstep {
namespace {

template <typename T>
void Convert(std::string_view bytes, ArrayValue& array) {
  constexpr bool kWide = sizeof(T) >= 4 && !std::is_same_v<T, float>;
  array.wide.resize(kWide ? array.values.size() : 0);
  for (size_t i = 0; i < array.values.size(); ++i) {
    T stored;
    std::memcpy(&stored, &bytes[i * sizeof(T)], sizeof(T));
    if constexpr (kWide) array.wide[i] = static_cast<double>(stored);
    array.values[i] = static_cast<float>(static_cast<double>(stored));
  }
}

// The text between `key` and the next `end`.
std::string_view Entry(std::string_view header, std::string_view key,
                       char end) {
  const size_t at = header.find(key);
  if (at == std::string_view::npos) return "?";
  header.remove_prefix(at + key.size());
  return header.substr(0, header.find(end));
}

// In Fortran's order the first axis changes fastest.
void MakeRowMajor(ArrayValue& array) {
  std::ranges::reverse(array.shape);
  std::vector<int64_t> axes(array.shape.size());
  std::iota(axes.rbegin(), axes.rend(), 0);
  array.Transpose(axes);
}

absl::Status Damaged() {
  return BadInput("is a damaged NumPy array; write it again");
}

}  // namespace

absl::Status DecodeNpy(std::string_view bytes, ArrayValue& array) {
  using Converter = void (*)(std::string_view, ArrayValue&);
  static const auto& converters = *new std::map<std::string_view, Converter>{
      {"|b1", Convert<uint8_t>},  {"|u1", Convert<uint8_t>},
      {"<u2", Convert<uint16_t>}, {"<u4", Convert<uint32_t>},
      {"<u8", Convert<uint64_t>}, {"|i1", Convert<int8_t>},
      {"<i2", Convert<int16_t>},  {"<i4", Convert<int32_t>},
      {"<i8", Convert<int64_t>},  {"<f2", Convert<arrow::util::Float16>},
      {"<f4", Convert<float>},    {"<f8", Convert<double>}};
  // After the magic come a version, the header's length and a Python literal.
  if (bytes.size() < 12 || !bytes.starts_with("\x93NUMPY")) return Damaged();
  const size_t start = bytes[6] == 1 ? 10 : 12;
  uint32_t length = 0;
  std::memcpy(&length, &bytes[8], start - 8);
  if (start + length > bytes.size()) return Damaged();
  const std::string_view header = bytes.substr(start, length);
  bytes.remove_prefix(start + length);

  const std::string_view type = Entry(header, "'descr': '", '\'');
  const auto converter = converters.find(type);
  if (converter == converters.end()) {
    return BadInput(
        "is a NumPy array of the type %s, and only those of little-endian "
        "numbers can be used; convert it, or list the column under data.ignore",
        Quoted(type));
  }
  array.shape.clear();
  for (const std::string_view size :
       absl::StrSplit(Entry(header, "'shape': (", ')'), absl::ByAnyChar(", L"),
                      absl::SkipEmpty())) {
    if (!absl::SimpleAtoi(size, &array.shape.emplace_back()) ||
        array.shape.back() < 0)
      return Damaged();
  }
  if (array.shape.empty()) array.shape = {1};
  ABSL_RETURN_IF_ERROR(CheckCellShape(array.shape));
  array.values.resize(ElementCount(array.shape));
  if (bytes.size() != array.values.size() * (type.back() - '0'))
    return Damaged();
  converter->second(bytes, array);
  if (absl::StrContains(header, "'fortran_order': True")) MakeRowMajor(array);
  return absl::OkStatus();
}

absl::Status DecodeNpz(std::string_view bytes, ArrayValue& array) {
  zip_source_t* const source =
      zip_source_buffer_create(bytes.data(), bytes.size(), 0, nullptr);
  const std::unique_ptr<zip_t, void (*)(zip_t*)> archive(
      zip_open_from_source(source, ZIP_RDONLY, nullptr), zip_discard);
  if (!archive) {
    zip_source_free(source);
    return Damaged();
  }
  zip_stat_t member;
  if (zip_get_num_entries(archive.get(), 0) != 1 ||
      zip_stat_index(archive.get(), 0, 0, &member) != 0) {
    return BadInput(
        "is an archive that holds other than one array; give each its own "
        "column");
  }
  // A value has at most 8 bytes, and the rest is room for the header.
  if (member.size > 9 * kMaxCellValues) {
    return BadInput(
        "holds an array over the limit of %s values in a cell; make it smaller",
        Grouped(kMaxCellValues));
  }
  const std::unique_ptr<zip_file_t, int (*)(zip_file_t*)> file(
      zip_fopen_index(archive.get(), 0, 0), zip_fclose);
  // Only a read past the end checks the CRC.
  std::string stored(member.size + 1, '\0');
  if (!file ||
      zip_fread(file.get(), stored.data(), stored.size()) != member.size ||
      zip_fread(file.get(), &stored.back(), 1) != 0)
    return Damaged();
  stored.pop_back();
  return DecodeNpy(stored, array);
}

}  // namespace lockstep
