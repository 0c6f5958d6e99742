#include "common/layers/weight_options.h"

#include <string>

#include "absl/strings/strip.h"

namespace lockstep {
namespace {

using google::protobuf::Message;

Initializer InitializerOf(const v1::Initializer& spec) {
  const auto scaled = [](Initializer::Kind kind, float variance,
                         Initializer::Fan fan) {
    return Initializer{.kind = kind, .spread = variance, .fan = fan};
  };
  const auto around = [](Initializer::Kind kind, double center, double spread) {
    return Initializer{kind, static_cast<float>(center),
                       static_cast<float>(spread)};
  };
  switch (spec.kind_case()) {
    case v1::Initializer::kGlorotUniform:
      return kGlorotUniform;
    case v1::Initializer::kGlorotNormal:
      return scaled(Initializer::kTruncatedNormal, 1, Initializer::kFanAverage);
    case v1::Initializer::kHeUniform:
      return scaled(Initializer::kUniform, 2, Initializer::kFanIn);
    case v1::Initializer::kHeNormal:
      return scaled(Initializer::kTruncatedNormal, 2, Initializer::kFanIn);
    case v1::Initializer::kLecunUniform:
      return scaled(Initializer::kUniform, 1, Initializer::kFanIn);
    case v1::Initializer::kLecunNormal:
      return scaled(Initializer::kTruncatedNormal, 1, Initializer::kFanIn);
    case v1::Initializer::kOrthogonal:
      return around(Initializer::kOrthogonal, 0, spec.orthogonal().gain());
    case v1::Initializer::kRandomUniform: {
      const v1::UniformRange& range = spec.random_uniform();
      return around(Initializer::kUniform,
                    (range.minval() + range.maxval()) / 2,
                    (range.maxval() - range.minval()) / 2);
    }
    case v1::Initializer::kRandomNormal:
      return around(Initializer::kNormal, spec.random_normal().mean(),
                    spec.random_normal().stddev());
    case v1::Initializer::kTruncatedNormal:
      return around(Initializer::kTruncatedNormal,
                    spec.truncated_normal().mean(),
                    spec.truncated_normal().stddev());
    case v1::Initializer::kConstant:
      return around(Initializer::kConstant, spec.constant().value(), 0);
    case v1::Initializer::kOnes:
      return around(Initializer::kConstant, 1, 0);
    case v1::Initializer::kZeros:
    case v1::Initializer::KIND_NOT_SET:
      break;
  }
  return around(Initializer::kConstant, 0, 0);
}

// Follows oneofs down to the options that they hold, as from a layer through
// bidirectional to its lstm.
const Message& Chosen(const Message* message) {
  const Message& choice = *message;
  const auto& type = *choice.GetDescriptor();
  const auto* const field =
      type.oneof_decl_count() > 0
          ? choice.GetReflection()->GetOneofFieldDescriptor(choice,
                                                            type.oneof_decl(0))
          : nullptr;
  return field ? Chosen(&choice.GetReflection()->GetMessage(choice, field))
               : choice;
}

template <typename Option>
const Option* Find(const Message& options, const std::string& key) {
  const auto* const field = options.GetDescriptor()->FindFieldByName(key);
  return field && options.GetReflection()->HasField(options, field)
             ? static_cast<const Option*>(
                   &options.GetReflection()->GetMessage(options, field))
             : nullptr;
}

}  // namespace

void ApplyWeightOptions(const v1::Layer& layer, Parameter& parameter) {
  const std::string tensor =
      parameter.name.substr(parameter.name.rfind('/') + 1);
  // Keras calls a depthwise layer's weight `kernel`, but not its keys.
  const bool is_depthwise =
      tensor == "kernel" &&
      (layer.has_depthwise_conv1d() || layer.has_depthwise_conv2d());
  const std::string key(is_depthwise ? "depthwise"
                                     : absl::StripSuffix(tensor, "_kernel"));
  parameter.lazy = layer.embedding().lazy();
  if (const auto* initializer =
          Find<v1::Initializer>(Chosen(&layer), key + "_initializer"))
    parameter.initializer = InitializerOf(*initializer);
  if (const auto* regularizer =
          Find<v1::Regularizer>(Chosen(&layer), key + "_regularizer")) {
    parameter.l1 = static_cast<float>(regularizer->l1());
    parameter.l2 = static_cast<float>(regularizer->l2());
  }
}

}  // namespace lockstep
