#include "coordinator/scheduling/placement.h"

#include <algorithm>

#include <cmath>
#include <functional>
#include <numeric>
#include <queue>
#include <ranges>
#include <set>
#include <utility>

namespace lockstep::coordinator {
namespace {

// One measurement covers at least this much, unless its steps are very slow.
constexpr double kWindowSeconds = 1;
constexpr int kWindowSteps = 3;
constexpr double kLongWindowSeconds = 10;
// Smaller gains, as shares of a step, cannot be told from noise.
constexpr double kForecastGain = 0.1;
constexpr double kMeasuredGain = 0.04;
// Trials with other workers, or that no forecast supports, get this share of a
// run's time. None is made whose forecast is this many times worse.
constexpr double kTrialShare = 0.03;
constexpr double kHopeless = 2.5;
// Measurements are dropped when the step changes by this factor, or get old.
constexpr double kSurprise = 1.4;
constexpr absl::Duration kMemory = absl::Minutes(10);

bool Fits(const Deal& deal, const Placement::Offer& offer) {
  const size_t present = std::ranges::count_if(
      offer.workers, [&](WorkerId id) { return deal.contains(id); });
  return !deal.empty() && present == deal.size() &&
         (!offer.pinned || present == offer.workers.size());
}

int MostLanes(const Deal& deal) {
  return std::ranges::max(deal | std::views::values);
}

std::vector<WorkerId> WorkersOf(const Deal& deal) {
  std::vector<WorkerId> workers;
  workers.reserve(deal.size());
  for (const auto& [worker, lanes] : deal) workers.push_back(worker);
  return workers;
}

}  // namespace

void Placement::Sums::Add(const v1::Pace& pace) {
  steps += pace.steps();
  reading += pace.reading_seconds();
  computing += pace.computing_seconds();
  waiting += pace.waiting_seconds();
}

bool Placement::Sums::suffices() const {
  return all() >= (steps >= kWindowSteps ? kWindowSeconds : kLongWindowSeconds);
}

Deal Placement::Choose(const Offer& offer) const {
  return Fits(wanted_, offer) && !Exceeds(wanted_)
             ? wanted_
             : Balance(offer.workers, offer.lanes, offer.pinned);
}

bool Placement::Exceeds(WorkerId worker, int lanes) const {
  const auto limit = limits_.find(worker);
  return limit != limits_.end() && lanes > limit->second;
}

bool Placement::Exceeds(const Deal& deal) const {
  return std::ranges::any_of(
      deal, [&](const auto& held) { return Exceeds(held.first, held.second); });
}

std::vector<double> Placement::LaneCosts(
    absl::Span<const WorkerId> workers) const {
  std::vector<double> known;
  known.reserve(lane_costs_.size());
  for (const auto& [worker, cost] : lane_costs_) known.push_back(cost);
  std::ranges::sort(known);
  const double guess = known.empty() ? 1 : known[(known.size() - 1) / 2];
  std::vector<double> costs;
  for (const WorkerId worker : workers) {
    const auto found = lane_costs_.find(worker);
    costs.push_back(found == lane_costs_.end() ? guess : found->second);
  }
  return costs;
}

// Each lane goes to the worker that would finish it first.
Deal Placement::Balance(absl::Span<const WorkerId> workers, int lanes,
                        bool pinned) const {
  const std::vector<double> costs = LaneCosts(workers);
  using Bid = std::pair<double, size_t>;
  std::priority_queue<Bid, std::vector<Bid>, std::greater<>> bids;
  for (size_t i = 0; i < workers.size(); ++i)
    bids.emplace(pinned ? 0 : costs[i], i);
  Deal deal;
  for (int lane = 0; lane < lanes; ++lane) {
    const size_t i = bids.top().second;
    bids.pop();
    const int next = ++deal[workers[i]] + 1;
    bids.emplace(Exceeds(workers[i], next) ? HUGE_VAL : next * costs[i], i);
  }
  return deal;
}

double Placement::Forecast(const Deal& deal) const {
  const std::vector<double> costs = LaneCosts(WorkersOf(deal));
  auto cost = costs.begin();
  double slowest = 0;
  for (const auto& [worker, lanes] : deal)
    slowest = std::max(slowest, lanes * *cost++);
  return slowest + (deal.size() > 1 ? exchange_cost_ : 0);
}

void Placement::Begin(const Deal& deal, absl::Duration halted) {
  current_ = deal;
  halted_ = halted;
  window_.clear();
  sufficient_ = 0;
  surprises_ = 0;
  total_ = {};
}

bool Placement::Observe(WorkerId worker, const v1::Pace& pace,
                        absl::Duration now) {
  if (!current_.contains(worker) || pace.steps() < 1) return false;
  if (halted_) change_seconds_ = absl::ToDoubleSeconds(now - *halted_);
  halted_.reset();
  total_.Add(pace);
  Sums& sums = window_[worker];
  const bool sufficed = sums.suffices();
  sums.Add(pace);
  return !sufficed && sums.suffices() && ++sufficient_ == current_.size();
}

void Placement::Record(absl::Duration now) {
  double step = 0;
  double slowest = 0;
  for (const auto& [worker, sums] : window_) {
    step += sums.all() / sums.steps / window_.size();
    slowest = std::max(slowest, sums.busy() / sums.steps);
    lane_costs_[worker] =
        std::max(sums.busy() / sums.steps / current_.at(worker), 1e-9);
  }
  trained_seconds_ += window_.begin()->second.all();
  if (current_.size() > 1) exchange_cost_ = std::max(step - slowest, 0.0);
  window_.clear();
  sufficient_ = 0;

  double& known = tried_.try_emplace(current_, step).first->second;
  const bool surprising = step > known * kSurprise || known > step * kSurprise;
  surprises_ = surprising ? surprises_ + 1 : 0;
  if (!surprising) known += (step - known) / 3;
  if (!tried_since_) tried_since_ = now;
  if (before_trial_ || (surprises_ < 2 && now - *tried_since_ < kMemory))
    return;
  tried_ = {{current_, step}};
  tried_since_ = now;
  surprises_ = 0;
  std::erase_if(lane_costs_, [&](const auto& entry) {
    return !current_.contains(entry.first);
  });
}

std::vector<Deal> Placement::Candidates(const Offer& offer,
                                        const Deal& best) const {
  if (offer.pinned) return {Balance(offer.workers, offer.lanes, true)};
  const std::vector<double> costs = LaneCosts(offer.workers);
  std::vector<size_t> ranks(costs.size());
  std::iota(ranks.begin(), ranks.end(), 0);
  std::ranges::stable_sort(ranks, {}, [&](size_t i) { return costs[i]; });
  std::vector<WorkerId> fastest;
  std::vector<WorkerId> with_strangers;
  for (const size_t i : ranks) {
    const WorkerId worker = fastest.emplace_back(offer.workers[i]);
    if (best.contains(worker) || !lane_costs_.contains(worker))
      with_strangers.push_back(worker);
  }

  const size_t count = best.size();
  std::set<size_t> counts = {1, (count + 1) / 2, count, 2 * count,
                             fastest.size()};
  if (count <= 4) counts.insert({std::max<size_t>(count - 1, 1), count + 1});
  std::vector<Deal> deals = {Balance(with_strangers, offer.lanes, true)};
  for (const size_t each : counts) {
    deals.push_back(
        Balance(absl::MakeSpan(fastest).subspan(0, each), offer.lanes, false));
  }
  return deals;
}

bool Placement::IsUnexplored(const Deal& deal) const {
  return std::ranges::none_of(tried_, [&](const auto& trial) {
    return trial.first.size() == deal.size();
  });
}

bool Placement::Review(const Offer& offer, int64_t steps_left,
                       absl::Duration now) {
  const int64_t measured_steps = window_.begin()->second.steps;
  Record(now);
  const double present = tried_.at(current_);
  Deal best = current_;
  for (const auto& [deal, step] : tried_) {
    if (step < tried_.at(best) && Fits(deal, offer)) best = deal;
  }
  const double saving = present - tried_.at(best);
  if (saving < kMeasuredGain * present || saving * steps_left < change_seconds_)
    best = current_;
  const double step = tried_.at(best);
  // A slow trial has cost more than was foreseen.
  if (before_trial_) {
    trial_seconds_ +=
        std::max((present - step) * (measured_steps + 1) - kWindowSeconds, 0.0);
  }
  // Forecasts come from the last measurement alone, so they share its noise.
  const double to_beat = std::min(step, Forecast(best));

  // A trial that fails costs two changes and its own measurement.
  const double cost =
      2 * change_seconds_ + std::max(kWindowSeconds, kWindowSteps * step);
  const bool affordable = trial_seconds_ + cost <=
                          kTrialShare * (trained_seconds_ + steps_left * step);
  std::optional<std::pair<double, Deal>> trial;
  for (const Deal& deal : Candidates(offer, best)) {
    if (tried_.contains(deal) || MostLanes(deal) >= too_many_lanes_ ||
        Exceeds(deal))
      continue;
    const double forecast = Forecast(deal);
    const bool promising = to_beat - forecast > kForecastGain * step &&
                           (to_beat - forecast) * steps_left > 2 * cost;
    const bool has_stranger = std::ranges::any_of(deal, [&](const auto& seat) {
      return !lane_costs_.contains(seat.first);
    });
    const bool curious =
        has_stranger || (IsUnexplored(deal) && forecast < kHopeless * step);
    // Whether more workers help depends on what they share, which no timing
    // shows.
    const bool grows = std::ranges::any_of(
        deal, [&](const auto& seat) { return !best.contains(seat.first); });
    if ((affordable ? promising || curious : promising && !grows) &&
        (!trial || forecast < trial->first))
      trial = {forecast, deal};
  }
  before_trial_ = trial ? std::optional(best) : std::nullopt;
  if (trial && affordable) trial_seconds_ += cost;
  wanted_ = trial ? trial->second : best;
  return wanted_ != current_;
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
  } else if (before_trial_ || !tried_.contains(current_)) {
    view.set_reason("measuring this one");
  } else {
    view.set_reason(tried_.size() > 1
                        ? "no other that was measured is clearly faster"
                        : "no other is worth a trial");
  }
  std::multimap<double, const Deal*> by_speed;
  for (const auto& [deal, step] : tried_) by_speed.emplace(step, &deal);
  for (const auto& [step, deal] : by_speed) {
    v1::Trial& trial = *view.add_trials();
    trial.set_step_seconds(step);
    for (const auto& [worker, lanes] : *deal) trial.add_lanes(lanes);
  }
  if (total_.steps == 0) return;
  view.set_reading_seconds(total_.reading / total_.steps);
  view.set_computing_seconds(total_.computing / total_.steps);
  view.set_waiting_seconds(total_.waiting / total_.steps);
}

}  // namespace lockstep::coordinator
