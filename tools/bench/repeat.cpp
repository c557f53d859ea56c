// Usage: repeat RECORDING OUTPUT NAME=NUMBER... Makes a large recording by repeating part of a real one's
// loop.
//
// The names are launches, streams, threads, sites, nodes, ranks and delay. With nodes, a step is one graph of
// that many kernels. With ranks, OUTPUT is a folder with a file for
// each, on hosts whose clocks differ by seconds; a collective ends each step, and rank 1 starts each step `delay`
// µs late.
#include <fstream>
#include <iostream>
#include <map>
#include <random>

#include "gpudiag/analysis/analysis.hpp"
#include "gpudiag/import/import.hpp"
#include "gpudiag/wire/block.hpp"

namespace {

using namespace gpudiag;
using Settings = std::map<std::string, std::int64_t>;

struct Launch {
  Span call, kernel;  ///< From the start of the step.
  std::string call_name, kernel_name;
  Kernel shape;
};

std::vector<Launch> step_of(const Evidence& evidence) {
  constexpr std::size_t most = 49;  // With a collective, 200 steps are then 10,000 kernels.
  const Analysis analysis(evidence);
  const auto& timeline = evidence.timeline;
  const auto& phase = analysis.loops.at(0).phase;
  const auto step = phase.steps() / 2;
  std::vector<Launch> launches;
  for_each_operation(phase, step, phase.steps(), timeline, analysis.workloads, [&](const Operation& work) {
    if (work.kernel == none || launches.size() == most) return;
    const auto from_start = [&](Span span) {
      return Span{span.start - phase.bounds[step].time, span.end - phase.bounds[step].time};
    };
    const auto& call = timeline.calls[work.call];
    launches.push_back({from_start(call), from_start(work), timeline.strings[call.name], timeline.kernel_name(work),
                        timeline.kernels[work.kernel]});
  });
  return launches;
}

class Repeater {
 public:
  Repeater(const std::vector<Launch>& step, const Settings& settings, std::int64_t rank, const std::string& path)
      : step_(step),
        settings_(settings),
        rank_(rank),
        file_(path, std::ios::binary),
        chance_(static_cast<unsigned>(rank + 1)) {}

  void write() {
    const bool ranked = settings_.at("ranks") > 1;
    writer_.fact("host", "host" + std::to_string(rank_));
    if (ranked) writer_.fact("rank", std::to_string(rank_));
    writer_.add(wire::Device{0, writer_.text("GPU"), writer_.text(std::to_string(rank_)), 9, 0, 132, 64, 32, 65536,
                             233472, 3, 1, 1, 0, 0});
    const Time delay = settings_.at("delay") * 1us;
    const Time length = step_.back().kernel.end + 100us;
    Time start = 1s + jitter(10s);
    for (std::int64_t step = 0; launches_ < settings_.at("launches"); ++step) {
      thread_ = 1 + step % settings_.at("threads");
      if (settings_.at("nodes") > 0) {
        start = add_graph(start);
        continue;
      }
      const Time late = jitter(20us) + (rank_ == 1 ? delay : 0ns);
      for (const auto& launch : step_) add(launch, start + late);
      const Time end = length + delay + jitter(2us);
      const Span called{step_.back().call.end + late, step_.back().call.end + late + 5us};
      if (ranked)
        add({called,
             {step_.back().kernel.end + late + 6us, end},
             "cuLaunchKernel",
             "ncclDevKernel_AllReduce",
             {0, 2, 128, 32, 0}},
            start);
      add_call("cudaDeviceSynchronize",
               {start + called.end + 1us, start + (ranked ? end : step_.back().kernel.end + late + 10us) + 3us});
      start += length + delay + 10us;
      if (writer_.full()) file_ << writer_.close();
    }
    file_ << writer_.close(wire::BlockType::end);
  }

 private:
  Time jitter(Time most) {
    return Time(static_cast<std::int64_t>(chance_() % static_cast<std::uint64_t>(most.count())));
  }

  void add_call(const std::string& name, Span span) {
    writer_.add(
        wire::Call{span.start.count(), span.length().count(), thread_, ++correlation_, writer_.text(name), 0});
  }

  /// As under CUPTI, the call lasts for most of the graph's run. Gives the step's end.
  Time add_graph(Time start) {
    constexpr Time period = 3us, length = 2us;
    const auto nodes = settings_.at("nodes");
    const Time returned = start + nodes * length, end = start + (nodes + 1) * period;
    add_call("cudaGraphLaunch", {start, returned});
    for (std::int64_t node = 1; node <= nodes; ++node, ++launches_) {
      const wire::Placement at{(start + node * period).count(), length.count(), 0, 1, 10, correlation_, 0, 1, node};
      const auto& launch = step_[static_cast<std::size_t>(node) % step_.size()];
      writer_.add(wire::Kernel{at, writer_.text(launch.kernel_name), 1, 1, 1, launch.shape.threads, 1, 1,
                               launch.shape.registers, 0, 0});
      if (writer_.full()) file_ << writer_.close();
    }
    add_call("cudaDeviceSynchronize", {returned + 1us, end});
    return end + 10us;
  }

  void add(const Launch& launch, Time start) {
    add_call(launch.call_name, {start + launch.call.start, start + launch.call.end - jitter(200ns)});
    const auto streams = settings_.at("streams");
    const wire::Placement at{(start + launch.kernel.start).count(),
                             launch.kernel.length().count(),
                             0,
                             1,
                             10 + thread_ * streams + (correlation_ % (rows(step_) + 1)) % streams,
                             correlation_,
                             0,
                             0,
                             0};
    writer_.add(wire::Kernel{at, writer_.text(launch.kernel_name), static_cast<wire::Number>(launch.shape.blocks),
                             1, 1, launch.shape.threads, 1, 1, launch.shape.registers, launch.shape.shared, 0});
    if (++launches_ % 53 != 0) return;
    const auto site = 1 + launches_ / 53 % settings_.at("sites");
    writer_.add(wire::Frame{site, 0, writer_.text("step"), writer_.text("train.py"), site, 0});
    writer_.add(wire::Site{(start + launch.call.start).count(), 0, correlation_, site});
  }

  const std::vector<Launch>& step_;
  const Settings& settings_;
  std::int64_t rank_;
  std::ofstream file_;
  std::mt19937_64 chance_;
  wire::BlockWriter writer_{1};
  wire::Number correlation_ = 0, launches_ = 0, thread_ = 1;
};

}  // namespace

int main(int argc, char** argv) try {
  const std::vector<std::string> arguments(argv, argv + argc);
  Settings settings{{"launches", 10'000}, {"streams", 1}, {"threads", 1}, {"sites", 10},
                    {"ranks", 1},         {"delay", 0},   {"nodes", 0}};
  for (std::size_t i = 3; i < arguments.size(); ++i) {
    const auto equals = arguments[i].find('=');
    settings.at(arguments[i].substr(0, equals)) = std::stoll(arguments[i].substr(equals + 1));
  }
  const auto step = step_of(import_files({arguments.at(1)}));
  for (std::int64_t rank = 0; rank < settings["ranks"]; ++rank)
    Repeater(step, settings, rank, arguments.at(2) + (settings["ranks"] > 1 ? "/" + std::to_string(rank) : ""))
        .write();
  return 0;
} catch (const std::exception& error) {
  std::cerr << "repeat: " << error.what() << "\n";
  return 2;
}
