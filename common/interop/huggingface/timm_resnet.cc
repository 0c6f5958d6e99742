#include "common/interop/huggingface/timm_resnet.h"

#include <algorithm>
#include <regex>
#include <set>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "common/base/messages.h"
#include "common/data/paths/limits.h"
#include "common/interop/huggingface/text_families.h"

namespace lockstep {
namespace {

using nlohmann::json;
using ResNetConvolution = v1::ResNet::Convolution;

constexpr int kResNetStages = 4;
constexpr int kPixelChannels = 3;

// timm's names for a convolution and its batch normalization.
struct ModulePair {
  std::string convolution;
  std::string norm;
};

// A deep stem has three convolutions, with activations between.
ModulePair StemModules(int index, int count) {
  if (count == 1) return {"conv1", "bn1"};
  return {absl::StrCat("conv1.", 3 * index),
          index + 1 < count ? absl::StrCat("conv1.", 3 * index + 1) : "bn1"};
}

std::string BlockModule(int stage, int index) {
  return absl::StrCat("layer", stage + 1, ".", index, ".");
}

ModulePair BranchModules(const std::string& block, int index) {
  return {absl::StrCat(block, "conv", index + 1),
          absl::StrCat(block, "bn", index + 1)};
}

ModulePair ShortcutModules(const std::string& block, bool after_pool) {
  return {absl::StrCat(block, "downsample.", after_pool ? 1 : 0),
          absl::StrCat(block, "downsample.", after_pool ? 2 : 1)};
}

// Those with a d or a t after their depth average in their shortcuts.
bool AveragesInShortcuts(const v1::ResNet& model) {
  const std::string& name = model.architecture();
  const std::string stem = name.substr(0, name.find('_'));
  return stem.ends_with('d') || stem.ends_with('t');
}

// The other arguments change what the network computes, and no tensor shows it.
absl::Status CheckModelArguments(const json& arguments) {
  const std::set<std::string> of_sizes = {"layers", "channels", "stem_width",
                                          "base_width", "cardinality"};
  const std::set<std::string> of_training = {
      "num_classes", "drop_rate", "drop_path_rate", "zero_init_last"};
  // timm may write these out when it saves a model.
  const json usual = {{"global_pool", "avg"}, {"in_chans", kPixelChannels}};
  for (const auto& [key, value] : arguments.items()) {
    if (!of_sizes.contains(key) && !of_training.contains(key) &&
        !(usual.contains(key) && usual.at(key) == value))
      return UnsupportedModelError("it has the argument " + Quoted(key));
  }
  return absl::OkStatus();
}

class BlockReader {
 public:
  BlockReader(const TorchWeights& weights, v1::ResNet& model)
      : weights_(weights), model_(model) {}

  absl::Status Read() {
    const int stem = weights_.ShapeOf("conv1.weight") ? 1 : 3;
    for (int i = 0; i < stem; ++i) {
      ABSL_RETURN_IF_ERROR(
          Describe(StemModules(i, stem), channels_, *model_.add_stem()));
      channels_ = model_.stem(i).filters();
    }
    model_.mutable_stem(0)->set_stride(2);
    for (int stage = 0; stage < kResNetStages; ++stage) {
      for (int i = 0; Has(BranchModules(BlockModule(stage, i), 0)); ++i)
        ABSL_RETURN_IF_ERROR(ReadBlock(stage, i));
    }
    return absl::OkStatus();
  }

 private:
  bool Has(const ModulePair& modules) const {
    return weights_.ShapeOf(modules.convolution + ".weight") != nullptr;
  }

  absl::Status Describe(const ModulePair& modules, int channels,
                        ResNetConvolution& conv) const {
    const std::string name = modules.convolution + ".weight";
    const Shape* const shape = weights_.ShapeOf(name);
    if (!shape || shape->size() != 4 || std::ranges::min(*shape) < 1 ||
        std::ranges::max(*shape) > kMaxElements ||
        channels % (*shape)[1] != 0) {
      return BadInput("its model.safetensors has no kernel %s for %s", name,
                      Counted(channels, "channel"));
    }
    conv.set_filters(static_cast<int>((*shape)[0]));
    conv.set_groups(static_cast<int>(channels / (*shape)[1]));
    conv.set_size(static_cast<int>((*shape)[2]));
    return absl::OkStatus();
  }

  absl::Status ReadBlock(int stage, int index) {
    const std::string name = BlockModule(stage, index);
    const int before = channels_;
    v1::ResNet::Block& block = *model_.add_blocks();
    block.set_stage(stage);
    for (int i = 0; Has(BranchModules(name, i)); ++i) {
      ABSL_RETURN_IF_ERROR(Describe(BranchModules(name, i), channels_,
                                    *block.add_convolutions()));
      channels_ = block.convolutions(i).filters();
    }
    // The first 3 x 3 convolution of a later stage halves the image.
    const bool shrinks = stage > 0 && index == 0;
    const bool bottleneck = block.convolutions_size() > 2;
    if (shrinks) block.mutable_convolutions(bottleneck ? 1 : 0)->set_stride(2);
    if (!shrinks && before == channels_) return absl::OkStatus();
    const bool averages = AveragesInShortcuts(model_);
    if (shrinks && averages) block.set_averages(true);
    if (shrinks && !averages) block.mutable_shortcut()->set_stride(2);
    return Describe(ShortcutModules(name, averages), before,
                    *block.mutable_shortcut());
  }

  const TorchWeights& weights_;
  v1::ResNet& model_;
  int channels_ = kPixelChannels;
};

}  // namespace

absl::StatusOr<v1::ResNet> ReadResNetSettings(ModelFiles& files) {
  ABSL_ASSIGN_OR_RETURN(const json config, files.Config());
  const auto architecture = ValueOr<std::string>(config, "architecture", "");
  const auto type = ValueOr<std::string>(config, "model_type", "");
  if (std::ranges::count(TextFamilies(), type, &TextFamily::model_type) > 0)
    return BadInput("it is a model of texts; give it a `text` input");
  if (architecture.empty()) {
    return UnsupportedModelError(
        "it is no image model of timm's: its model_type is " + Quoted(type));
  }
  // Others have parts, such as blurring, that no tensor shows.
  static const auto& plain = *new std::regex(
      R"(resnet\d+[cdst]?|wide_resnet\d+_2|resnext\d+d?_\d+x\d+d)");
  if (architecture.size() > 100 || !std::regex_match(architecture, plain))
    return UnsupportedModelError("its architecture is " + Quoted(architecture));
  ABSL_RETURN_IF_ERROR(
      CheckModelArguments(ValueOr(config, "model_args", json::object())));

  // Older files have these keys at the top.
  const json pixels = ValueOr(config, "pretrained_cfg", config);
  for (const auto& [within, key, needed] :
       {std::tuple(&pixels, "crop_mode", "center"),
        {&config, "global_pool", "avg"}}) {
    if (const auto found = ValueOr<std::string>(*within, key, needed);
        found != needed) {
      return UnsupportedModelError(
          absl::StrCat("its ", key, " is ", Quoted(found)));
    }
  }
  const std::vector<int> size = pixels.at("input_size");
  const std::vector<float> mean = pixels.at("mean");
  const std::vector<float> deviation = pixels.at("std");
  v1::ResNet model;
  model.set_crop_fraction(ValueOr(pixels, "crop_pct", 0.875));
  if (model.crop_fraction() < 0.5 || model.crop_fraction() > 1) {
    return BadInput("its crop_pct is %g; set that to 0.5 to 1 in config.json",
                    model.crop_fraction());
  }
  if (size.size() != 3 || size[0] != kPixelChannels ||
      mean.size() != kPixelChannels || deviation.size() != kPixelChannels ||
      std::ranges::min(size) < 1 || std::ranges::max(size) > kMaxImageSize ||
      std::ranges::min(deviation) <= 0)
    return BadInput("its config.json describes no images in three colours");
  model.set_architecture(architecture);
  model.set_height(size[1]);
  model.set_width(size[2]);
  model.mutable_mean()->Add(mean.begin(), mean.end());
  model.mutable_deviation()->Add(deviation.begin(), deviation.end());
  if (ValueOr<std::string>(pixels, "interpolation", "bicubic") != "bilinear")
    model.set_filter(v1::Image::FILTER_BICUBIC);
  files.Sign(model);
  return model;
}

absl::Status ReadResNetBlocks(const TorchWeights& weights, v1::ResNet& model) {
  ABSL_RETURN_IF_ERROR(BlockReader(weights, model).Read());
  std::set<std::string> known = {"fc.weight", "fc.bias"};
  for (const MappedTensor& tensor : TensorsOf(model))
    known.insert(tensor.parts[0]);
  for (const Safetensors::Tensor& tensor : weights.tensors()) {
    if (!known.contains(tensor.name) &&
        !tensor.name.ends_with(".num_batches_tracked"))
      return UnsupportedModelError("it has the tensor " + Quoted(tensor.name));
  }
  return absl::OkStatus();
}

std::vector<MappedTensor> TensorsOf(const v1::ResNet& model) {
  std::vector<MappedTensor> tensors;
  // Returns the channels that follow.
  const auto add = [&](const std::string& name, const ModulePair& modules,
                       const ResNetConvolution& conv, int channels) {
    tensors.push_back({name + "/kernel",
                       {conv.size(), conv.size(),
                        channels / std::max(conv.groups(), 1), conv.filters()},
                       {modules.convolution + ".weight"},
                       MappedTensor::kKernel});
    for (const auto& [own, theirs] : {std::pair("/gamma", ".weight"),
                                      {"/beta", ".bias"},
                                      {"/moving_mean", ".running_mean"},
                                      {"/moving_variance", ".running_var"}}) {
      tensors.push_back(
          {name + own, {conv.filters()}, {modules.norm + theirs}});
    }
    return conv.filters();
  };
  int channels = kPixelChannels;
  for (int i = 0; i < model.stem_size(); ++i) {
    channels = add(absl::StrCat("stem/conv_", i),
                   StemModules(i, model.stem_size()), model.stem(i), channels);
  }
  for (int i = 0, in_stage = 0; i < model.blocks_size(); ++i, ++in_stage) {
    const v1::ResNet::Block& block = model.blocks(i);
    if (i > 0 && block.stage() != model.blocks(i - 1).stage()) in_stage = 0;
    const std::string own = absl::StrCat("block_", i, "/");
    const std::string theirs = BlockModule(block.stage(), in_stage);
    const int before = channels;
    for (int j = 0; j < block.convolutions_size(); ++j) {
      channels = add(absl::StrCat(own, "conv_", j), BranchModules(theirs, j),
                     block.convolutions(j), channels);
    }
    if (!block.has_shortcut()) continue;
    add(own + "shortcut", ShortcutModules(theirs, AveragesInShortcuts(model)),
        block.shortcut(), before);
  }
  return tensors;
}

}  // namespace lockstep
