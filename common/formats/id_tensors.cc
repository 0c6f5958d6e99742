#include "common/formats/id_tensors.h"

#include <algorithm>
#include <array>
#include <memory>
#include <string>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "common/base/messages.h"
#include "common/base/pages.h"
#include "common/data/columns/id_vocabulary.h"
#include "common/data/spec/vocabularies.h"

namespace lockstep {
namespace {

struct IdTensor {
  std::string name;
  std::string type;
  int64_t count;

  int64_t bytes() const { return type == "U8" ? count : count * 4; }
};

// The ends, the index and the text.
std::array<IdTensor, 3> TensorsOf(const v1::Vocabulary& own, int feature) {
  const std::string prefix = absl::StrCat("ids/", feature, "/");
  return {{{prefix + "ends", "U32", own.count()},
           {prefix + "index", "U32", IndexSlots(own.count())},
           {prefix + "text", "U8", own.text_bytes()}}};
}

// `find` returns a tensor's bytes, or none if the file lacks it.
absl::Status AttachEach(
    v1::Encoding& encoding,
    absl::FunctionRef<absl::StatusOr<SharedBytes>(const IdTensor&)> find) {
  for (int i = 0; i < encoding.features_size(); ++i) {
    if (!encoding.features(i).ids().has_vocabulary()) continue;
    v1::Vocabulary& own =
        *encoding.mutable_features(i)->mutable_ids()->mutable_vocabulary();
    std::vector<absl::Cord> arrays;
    for (const IdTensor& tensor : TensorsOf(own, i)) {
      ABSL_ASSIGN_OR_RETURN(const SharedBytes bytes, find(tensor));
      if (bytes.empty() || std::ssize(bytes) != tensor.bytes()) {
        return BadInput("it lacks the tensor %s, with %s bytes", tensor.name,
                        Grouped(tensor.bytes()));
      }
      arrays.push_back(CordOf(bytes));
    }
    own.set_ends(arrays[0]);
    own.set_index(arrays[1]);
    own.set_text(arrays[2]);
  }
  return absl::OkStatus();
}

}  // namespace

void AddIdTensors(const v1::Encoding& encoding, Safetensors& file) {
  // All the numbers come before any text, which keeps them aligned.
  for (const bool texts : {false, true}) {
    for (int i = 0; i < encoding.features_size(); ++i) {
      const v1::Vocabulary& own = encoding.features(i).ids().vocabulary();
      if (!IsAttached(own)) continue;
      const std::array arrays = {&own.ends(), &own.index(), &own.text()};
      const std::array<IdTensor, 3> tensors = TensorsOf(own, i);
      for (size_t j = 0; j < tensors.size(); ++j) {
        if ((tensors[j].type == "U8") != texts) continue;
        const auto array = std::make_shared<const absl::Cord>(*arrays[j]);
        file.tensors.push_back({tensors[j].name,
                                {tensors[j].count},
                                array->TryFlat().value(),
                                tensors[j].type,
                                array});
      }
    }
  }
}

void MoveIdTextsLast(Safetensors& file) {
  std::ranges::stable_partition(
      file.tensors, [](const auto& tensor) { return tensor.type != "U8"; });
}

absl::StatusOr<std::vector<std::string_view>> AttachVocabularies(
    const Safetensors& file, const SharedBytes& bytes, v1::Encoding& encoding) {
  absl::flat_hash_map<std::string_view, std::string_view> by_name;
  for (const Safetensors::Tensor& tensor : file.tensors)
    by_name[tensor.name] = tensor.bytes;
  std::vector<std::string_view> numbers;
  std::vector<std::string_view> texts;
  ABSL_RETURN_IF_ERROR(AttachEach(encoding, [&](const IdTensor& tensor) {
    const auto found = by_name.find(tensor.name);
    if (found == by_name.end()) return SharedBytes();
    (tensor.type == "U8" ? texts : numbers).push_back(found->second);
    return SharedBytes(found->second, bytes.owner());
  }));
  numbers.insert(numbers.end(), texts.begin(), texts.end());
  return numbers;
}

absl::Status CheckVocabularies(const v1::Encoding& encoding) {
  for (const v1::Feature& feature : encoding.features()) {
    const v1::Vocabulary& own = feature.ids().vocabulary();
    if (!IsAttached(own) || VocabularyDigest(own) == own.digest()) continue;
    return BadInput(
        "its ids of the column %s are damaged: they do not match their digest",
        Quoted(feature.column()));
  }
  return absl::OkStatus();
}

absl::Status ReadVocabularies(const FileSource& file, v1::Encoding& encoding) {
  ABSL_ASSIGN_OR_RETURN(const SafetensorsHeader header, ReadHeader(file));
  const auto read = [&](const IdTensor& tensor) -> absl::StatusOr<SharedBytes> {
    const auto entry = std::ranges::find(header.entries, tensor.name,
                                         &SafetensorsHeader::Entry::name);
    if (entry == header.entries.end()) return SharedBytes();
    Pages bytes(entry->size);
    char* next = bytes.data();
    ABSL_RETURN_IF_ERROR(file.Part(entry->offset, entry->size)
                             .ReadAll([&](std::string_view piece) {
                               next = std::ranges::copy(piece, next).out;
                               return absl::OkStatus();
                             }));
    return SharedBytes::Own(std::move(bytes));
  };
  ABSL_RETURN_IF_ERROR(AttachEach(encoding, read));
  return CheckVocabularies(encoding);
}

}  // namespace lockstep
