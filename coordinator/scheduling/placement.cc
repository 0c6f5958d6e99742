#include "coordinator/scheduling/placement.h"

#include <algorithm>
#include <numeric>
#include <ranges>
#include <set>
#include <utility>

#include "glog/logging.h"

namespace lockstep::coordinator {
namespace {

// Gains below these shares of a step cannot be told from noise.
constexpr double kForecastGain = 0.1;
constexpr double kMeasuredGain = 0.04;
// Trials that bring in other workers, or that no forecast supports, may use
// this share of a run's expected time.
constexpr double kTrialShare = 0.03;
// A count of workers is not tried if its forecast is this many times worse.
constexpr double kHopeless = 2.5;
// Measurements are dropped when the step changes by this factor twice in a row,
// or when they get this old, since the machines' load has then changed.
constexpr double kSurprise = 1.4;
constexpr absl::Duration kMemory = absl::Minutes(10);

bool Fits(const LaneAssignment& assignment, const Placement::Offer& offer) {
  const size_t present = std::ranges::count_if(
      offer.workers, [&](WorkerId id) { return assignment.contains(id); });
  return !assignment.empty() && present == assignment.size() &&
         (!offer.pinned || present == offer.workers.size());
}

int MostLanes(const LaneAssignment& assignment) {
  return std::ranges::max(assignment | std::views::values);
}

}  // namespace

LaneAssignment Placement::Choose(const Offer& offer) const {
  return Fits(wanted_, offer) && !Exceeds(wanted_, limits_)
             ? wanted_
             : model_.Balance(offer.workers, offer.lanes, offer.pinned,
                              limits_);
}

void Placement::Begin(const LaneAssignment& assignment, absl::Duration halted) {
  current_ = assignment;
  halted_ = halted;
  timer_ = {};
  surprises_ = 0;
}

bool Placement::Observe(WorkerId worker, const v1::Pace& pace,
                        absl::Duration now) {
  if (!current_.contains(worker) || pace.steps() < 1) return false;
  if (halted_) change_seconds_ = absl::ToDoubleSeconds(now - *halted_);
  halted_.reset();
  return timer_.Add(worker, pace, current_.size());
}

bool Placement::Review(const Offer& offer, int64_t steps_left,
                       absl::Duration now) {
  const StepTimer::Window window = timer_.TakeWindow();
  CHECK(!window.empty()) << "Observe() has completed no measurement";
  Record(window, now);
  const LaneAssignment best = BestMeasured(offer, steps_left);
  if (before_trial_) {
    // A slow trial has cost more than was set aside for it.
    const double loss = measured_.at(current_) - measured_.at(best);
    trial_seconds_ += std::max(
        loss * (window.begin()->second.steps + 1) - kWindowSeconds, 0.0);
  }
  const std::optional<LaneAssignment> trial =
      ChooseTrial(offer, best, steps_left);
  before_trial_ = trial ? std::optional(best) : std::nullopt;
  wanted_ = trial.value_or(best);
  return wanted_ != current_;
}

void Placement::Record(const StepTimer::Window& window, absl::Duration now) {
  double step = 0;
  double slowest = 0;
  for (const auto& [worker, times] : window) {
    const double busy = times.busy() / times.steps;
    step += times.all() / times.steps / window.size();
    slowest = std::max(slowest, busy);
    model_.SetLaneCost(worker, std::max(busy / current_.at(worker), 1e-9));
  }
  trained_seconds_ += window.begin()->second.all();
  if (current_.size() > 1)
    model_.SetExchangeCost(std::max(step - slowest, 0.0));

  // A moving average, which one outlier does not enter.
  double& known = measured_.try_emplace(current_, step).first->second;
  const bool surprising = step > known * kSurprise || known > step * kSurprise;
  surprises_ = surprising ? surprises_ + 1 : 0;
  if (!surprising) known += (step - known) / 3;

  if (!measured_since_) measured_since_ = now;
  if (before_trial_ || (surprises_ < 2 && now - *measured_since_ < kMemory))
    return;
  measured_ = {{current_, step}};
  measured_since_ = now;
  surprises_ = 0;
  model_.KeepOnly(current_);
}

// Returns the present assignment unless another gains enough to pay for a halt.
LaneAssignment Placement::BestMeasured(const Offer& offer,
                                       int64_t steps_left) const {
  LaneAssignment best = current_;
  for (const auto& [assignment, step] : measured_) {
    if (step < measured_.at(best) && Fits(assignment, offer)) best = assignment;
  }
  const double present = measured_.at(current_);
  const double saving = present - measured_.at(best);
  if (saving < kMeasuredGain * present || saving * steps_left < change_seconds_)
    return current_;
  return best;
}

// Also charges the trial to the budget.
std::optional<LaneAssignment> Placement::ChooseTrial(const Offer& offer,
                                                     const LaneAssignment& best,
                                                     int64_t steps_left) {
  const double step = measured_.at(best);
  // Forecasts come from the last measurement alone, so they share its noise. A
  // trial must also beat the forecast for `best`.
  const double to_beat = std::min(step, model_.Forecast(best));
  // A trial that fails costs two changes and its own measurement.
  const double cost =
      2 * change_seconds_ + std::max(kWindowSeconds, kWindowSteps * step);
  const bool affordable = trial_seconds_ + cost <=
                          kTrialShare * (trained_seconds_ + steps_left * step);

  std::optional<LaneAssignment> trial;
  double trial_forecast = 0;
  for (const LaneAssignment& candidate : Candidates(offer, best)) {
    if (measured_.contains(candidate) ||
        MostLanes(candidate) >= too_many_lanes_ ||
        Exceeds(candidate, limits_)) {
      continue;
    }
    const auto workers = candidate | std::views::keys;
    const double forecast = model_.Forecast(candidate);
    const bool promising = to_beat - forecast > kForecastGain * step &&
                           (to_beat - forecast) * steps_left > 2 * cost;
    const bool has_new_worker = std::ranges::any_of(
        workers, [&](WorkerId worker) { return !model_.HasMeasured(worker); });
    const bool has_new_count =
        std::ranges::none_of(measured_, [&](const auto& known) {
          return known.first.size() == candidate.size();
        });
    const bool informative =
        has_new_worker || (has_new_count && forecast < kHopeless * step);
    // Whether more workers help depends on what they share, which no forecast
    // shows. So such a trial needs the budget even if it looks promising.
    const bool grows = std::ranges::any_of(
        workers, [&](WorkerId worker) { return !best.contains(worker); });
    if ((affordable ? promising || informative : promising && !grows) &&
        (!trial || forecast < trial_forecast)) {
      trial = candidate;
      trial_forecast = forecast;
    }
  }
  if (trial && affordable) trial_seconds_ += cost;
  return trial;
}

// Returns the best workers joined by all unmeasured ones, and then the fastest
// N workers for a few N: one, all, and half and twice as many as `best` has.
std::vector<LaneAssignment> Placement::Candidates(
    const Offer& offer, const LaneAssignment& best) const {
  const auto balance = [&](absl::Span<const WorkerId> workers, bool use_all) {
    return model_.Balance(workers, offer.lanes, use_all, limits_);
  };
  if (offer.pinned) return {balance(offer.workers, /*use_all=*/true)};
  const std::vector<double> costs = model_.LaneCosts(offer.workers);
  std::vector<size_t> by_cost(costs.size());
  std::iota(by_cost.begin(), by_cost.end(), 0);
  std::ranges::stable_sort(by_cost, {}, [&](size_t i) { return costs[i]; });
  std::vector<WorkerId> fastest;
  std::vector<WorkerId> with_unmeasured;
  for (const size_t i : by_cost) {
    const WorkerId worker = fastest.emplace_back(offer.workers[i]);
    if (best.contains(worker) || !model_.HasMeasured(worker))
      with_unmeasured.push_back(worker);
  }

  const size_t count = best.size();
  std::set<size_t> counts = {1, (count + 1) / 2, count, 2 * count,
                             fastest.size()};
  if (count <= 4) counts.insert({std::max<size_t>(count - 1, 1), count + 1});
  std::vector<LaneAssignment> candidates = {
      balance(with_unmeasured, /*use_all=*/true)};
  for (const size_t each : counts) {
    candidates.push_back(
        balance(absl::MakeSpan(fastest).subspan(0, each), /*use_all=*/false));
  }
  return candidates;
}

bool Placement::AbandonTrial() {
  if (!before_trial_ || MostLanes(wanted_) <= MostLanes(*before_trial_))
    return false;
  too_many_lanes_ = MostLanes(wanted_);
  wanted_ = *std::exchange(before_trial_, std::nullopt);
  return true;
}

void Placement::Describe(bool pinned, v1::Placement& view) const {
  if (pinned) {
    view.set_reason(
        "the count of workers is pinned, and lanes follow their speed");
  } else if (before_trial_ || !measured_.contains(current_)) {
    view.set_reason("measuring this one");
  } else {
    view.set_reason(measured_.size() > 1
                        ? "no other that was measured is clearly faster"
                        : "no other is worth a trial");
  }
  std::multimap<double, const LaneAssignment*> by_speed;
  for (const auto& [assignment, step] : measured_)
    by_speed.emplace(step, &assignment);
  for (const auto& [step, assignment] : by_speed) {
    v1::Trial& trial = *view.add_trials();
    trial.set_step_seconds(step);
    for (const auto& [worker, lanes] : *assignment) trial.add_lanes(lanes);
  }
  const StepTimes& total = timer_.total();
  if (total.steps == 0) return;
  view.set_reading_seconds(total.reading / total.steps);
  view.set_computing_seconds(total.computing / total.steps);
  view.set_waiting_seconds(total.waiting / total.steps);
}

}  // namespace lockstep::coordinator
