#include "common/graph/passes/map_fusion.h"

#include <algorithm>
#include <bit>
#include <set>

#include "absl/strings/str_cat.h"
#include "common/graph/ops.h"
#include "common/graph/strides.h"

namespace lockstep::graph {
namespace {

bool IsConstant(Value value) { return value.node().op == &kConstant; }

// Equal constants count as one input.
bool SameInput(Value a, Value b) {
  const auto bits = [](Value constant) {
    return std::bit_cast<uint32_t>(constant.node().attributes.number);
  };
  return a == b || (IsConstant(a) && IsConstant(b) && bits(a) == bits(b));
}

// A constant that needs memory of its own is a copy of itself.
const std::vector<Value>& OperandsOf(const Node& node) {
  return node.op == &kConstant ? node.outputs : node.inputs;
}

// Where `value` is among a group's instructions or else among its `inputs`,
// which it joins if it is new.
int SlotOf(Value value, const std::vector<const Node*>& group,
           std::vector<Value>& inputs) {
  const auto inside = std::ranges::find(group, &value.node());
  if (inside != group.end() && !IsConstant(value))
    return MapArgs::kMaxInputs + static_cast<int>(inside - group.begin());
  const auto known = std::ranges::find_if(
      inputs, [&](Value input) { return SameInput(input, value); });
  const auto slot = static_cast<int>(known - inputs.begin());
  if (known == inputs.end()) inputs.push_back(value);
  return slot;
}

bool FitsOneKernel(const std::vector<const Node*>& group) {
  if (group.size() > MapArgs::kMaxInstructions) return false;
  std::vector<Value> inputs;
  for (const Node* node : group) {
    for (const Value operand : node->inputs) SlotOf(operand, group, inputs);
  }
  return inputs.size() <= MapArgs::kMaxInputs;
}

}  // namespace

MapFuser::MapFuser(const Schedule& schedule, bool fuse,
                   std::vector<FusedNodes>& steps)
    : schedule_(schedule),
      fuse_(fuse),
      steps_(steps),
      group_of_(schedule.graph().value_count(), -1),
      reads_(schedule.graph().value_count()) {}

void MapFuser::Add(const Node& node) {
  const Value result = node.outputs[0];
  if (node.op == &kConstant) {
    // A Map holds its constants among its arguments.
    if (schedule_.is_output(result) ||
        !std::ranges::all_of(schedule_.readers(result), [](const Node* reader) {
          return reader->op->function.has_value();
        })) {
      steps_.push_back(Assemble({&node}));
    }
    return;
  }

  std::set<int> joined;
  for (const Value input : node.inputs) {
    ++reads_[input.id()];
    if (!fuse_ || input.shape() != result.shape() ||
        input.has_rows() != result.has_rows())
      Finish({input});
    if (group_of_[input.id()] >= 0) joined.insert(group_of_[input.id()]);
  }
  Group group = {&node};
  for (const int id : joined)
    group.insert(group.end(), groups_[id].begin(), groups_[id].end());
  std::ranges::sort(group, {}, &Node::id);
  if (!FitsOneKernel(group)) {
    Finish(node.inputs);
    group = {&node};
  }
  for (const int id : joined) groups_.erase(id);

  bool awaited = false;
  for (const Node* member : group) {
    const Value value = member->outputs[0];
    group_of_[value.id()] = node.id;
    awaited = awaited || reads_[value.id()] < schedule_.readers(value).size();
  }
  groups_[node.id] = group;
  // Waiting in vain would only keep the group's inputs in memory.
  if (!awaited) FinishGroup(node.id);
}

void MapFuser::Finish(const std::vector<Value>& values) {
  for (const Value value : values) {
    if (group_of_[value.id()] >= 0) FinishGroup(group_of_[value.id()]);
  }
}

void MapFuser::FinishAll() {
  while (!groups_.empty()) FinishGroup(groups_.begin()->first);
}

void MapFuser::FinishGroup(int id) {
  const auto group = groups_.extract(id);
  for (const Node* node : group.mapped()) group_of_[node->outputs[0].id()] = -1;
  steps_.push_back(Assemble(group.mapped()));
}

FusedNodes MapFuser::Assemble(const Group& group) const {
  const Value domain = group[0]->outputs[0];
  FusedNodes step = {.elementwise = true};
  MapArgs args = {.count = domain.count()};
  std::vector<Value> inputs;
  std::vector<int> written;  // For each of step.out, its instruction.
  for (const Node* node : group) {
    absl::StrAppend(&step.name, step.name.empty() ? "" : "+", node->op->name);
    MapArgs::Instruction& instruction =
        args.instructions[args.instruction_count];
    instruction = {.function = *node->op->function,
                   .parameter = node->attributes.number};
    const std::vector<Value>& operands = OperandsOf(*node);
    for (size_t i = 0; i < std::size(instruction.operands); ++i) {
      instruction.operands[i] =
          SlotOf(operands[i < operands.size() ? i : 0], group, inputs);
    }
    const Value result = node->outputs[0];
    if (schedule_.is_output(result) ||
        !std::ranges::all_of(schedule_.readers(result),
                             [&](const Node* reader) {
                               return std::ranges::count(group, reader) > 0;
                             })) {
      step.out.push_back(result);
      written.push_back(args.instruction_count);
    }
    ++args.instruction_count;
  }

  std::vector<int> read;  // For each of step.in, its input.
  for (const Value input : inputs) {
    if (IsConstant(input)) {
      args.inputs[args.input_count].constant = input.node().attributes.number;
    } else {
      args.inputs[args.input_count].index =
          *BroadcastIndex(input.type(), domain.type());
      step.in.push_back(input);
      read.push_back(args.input_count);
    }
    ++args.input_count;
  }

  step.launch = [args, count = args.count, read, written](const Call& call) {
    Kernel kernel = args;
    auto& map = std::get<MapArgs>(kernel);
    map.count = call.rows * count;
    for (size_t i = 0; i < read.size(); ++i)
      map.inputs[read[i]].data = call.in[i];
    for (size_t i = 0; i < written.size(); ++i)
      map.instructions[written[i]].out = call.out[i];
    call.device.Launch(kernel);
  };
  return step;
}

}  // namespace lockstep::graph
