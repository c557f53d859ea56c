// What `try` makes of the losses, outputs and arrays of two runs.
#include <gmock/gmock.h>

#include <cmath>
#include <cstring>
#include <numeric>
#include <random>

#include "../../src/trial/results/arrays.hpp"
#include "../../src/trial/results/judge.hpp"
#include "../../src/trial/results/sampled.hpp"
#include "../../src/trial/results/written.hpp"

namespace gpudiag {
namespace {

using Verdict = Agreement::Kind;

template <typename Loss>
HookResults training(Loss loss) {
  HookResults run;
  for (int step = 0; step < 200; ++step) run.losses.push_back({{loss(step)}, "", ""});
  return run;
}

Verdict judged(const HookResults& before, const HookResults& after, SampledTerms terms = {Grade::rounding}) {
  return compare_sampled({&before, &before}, after, terms).kind;
}

TEST(Losses, MayDriftButNotPartOrJump) {
  const auto falls = [](int step) { return 2.3 * std::exp(-step / 20.0); };
  const auto plain = training(falls);
  EXPECT_EQ(judged(plain, training([&](int step) { return falls(step) * (1 + step * 5e-4 * std::sin(step)); })),
            Verdict::close);
  EXPECT_EQ(judged(plain, training([&](int step) { return falls(step) + std::min(1.74, step * step * 1e-4); })),
            Verdict::wrong);
  EXPECT_EQ(judged(plain, training([&](int step) { return falls(step) + (step == 150 ? 0.1 : 0); })),
            Verdict::wrong);
  EXPECT_EQ(judged(plain, training([&](int step) { return step == 199 ? NAN : falls(step); })),
            Verdict::not_finite);
  auto shorter = plain;
  shorter.losses.pop_back();
  EXPECT_EQ(judged(plain, shorter), Verdict::wrong);
  EXPECT_EQ(judged(plain, shorter, {Grade::rounding, false, false}), Verdict::close);
}

TEST(Losses, WithOtherRandomNumbersAgreeWithinTheirNoise) {
  for (unsigned seed = 0; seed < 200; ++seed) {
    std::mt19937 random(seed);
    const auto noisy = [&](int) { return 1 + 0.1 * std::normal_distribution<>()(random); };
    const auto plain = training(noisy);
    EXPECT_EQ(judged(plain, training(noisy), {Grade::rounding, true}), Verdict::close) << seed;
    EXPECT_NE(judged(plain, training([&](int step) { return 0.4 + noisy(step); }), {Grade::rounding, true}),
              Verdict::close);
  }
}

TEST(Losses, ThatDifferByTheDrawsAreNotLaidToALaterChange) {
  std::mt19937 random(1);
  const auto run = [&] {
    ChangedRun made;
    const auto noisy = [&](int) { return 1 + 0.1 * std::normal_distribution<>()(random); };
    made.results = training(noisy);
    auto& epoch = made.results.epochs["0"].emplace_back();
    while (epoch.means.size() < 200) epoch.means.push_back(noisy(0));
    epoch.signatures = epoch.means;
    return made;
  };
  std::vector<ChangedRun> without;
  without.push_back(run());
  const std::vector changes{find_change("workers"), find_change("pin-memory")};
  auto with = run();
  EXPECT_EQ(judge_results(without, with, changes).kind, Verdict::wrong);
  with.hook.reseeding.insert("workers");
  EXPECT_EQ(judge_results(without, with, changes).remark, "other random draws");
}

TEST(Outputs, OfEveryStepCountUnlessRoundingHasTippedAFew) {
  const auto inference = [](double rounding, double last) {
    HookResults run;
    for (int step = 0; step < 100; ++step)
      run.outputs["0"].push_back({{1 + rounding, step < 99 ? 2 : last}, "", ""});
    return run;
  };
  EXPECT_EQ(judged(inference(0, 2), inference(0, 3)), Verdict::wrong);
  EXPECT_EQ(judged(inference(0, 2), inference(1e-3, 3)), Verdict::close);
  EXPECT_EQ(judged(inference(0, 2), inference(1e-3, 3), {Grade::same}), Verdict::wrong);
}

TEST(Batches, ThatAreOtherDrawsPassAndRepeatedOrLostOnesDoNot) {
  for (unsigned seed = 0; seed < 200; ++seed) {
    std::mt19937 random(seed);
    const auto drawn = [&](unsigned kinds, std::size_t count = 500) {
      HookResults run;
      auto& epoch = run.epochs["0"].emplace_back();
      while (epoch.signatures.size() < count) epoch.signatures.push_back(static_cast<double>(random() % kinds));
      for (const double signature : epoch.signatures) epoch.means.push_back(std::sin(signature));
      return run;
    };
    for (const unsigned kinds : {500U, 1U << 30U}) {
      const auto plain = drawn(kinds);
      EXPECT_EQ(compare_batches({&plain}, drawn(kinds), true).kind, Verdict::close) << seed;
      EXPECT_EQ(compare_batches({&plain}, drawn(150), true).kind, Verdict::wrong) << seed;
      EXPECT_EQ(compare_batches({&plain}, drawn(kinds, 490), true).kind, Verdict::wrong) << seed;
    }
  }
}

template <typename Value>
std::string bytes_of(const std::vector<Value>& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(Value)};
}

std::string npy(const std::string& type, const std::string& data, const std::string& shape = "",
                const std::string& by_columns = "False") {
  const auto header = "{'descr': '" + type + "', 'fortran_order': " + by_columns + ", 'shape': (" + shape + ")}\n";
  return std::string("\x93NUMPY\x01\x00", 8) +
         bytes_of<std::uint16_t>({static_cast<std::uint16_t>(header.size())}) + header + data;
}

std::string safetensors(const std::string& data) {
  const auto header = R"({"w":{"dtype":"F32","data_offsets":[0,)" + std::to_string(data.size()) + "]}}";
  return bytes_of<std::uint64_t>({header.size()}) + header + data;
}

double apart(const std::string& a, const std::string& b) {
  return arrays_in(a).value().by_name.begin()->second.distance_to(arrays_in(b).value().by_name.begin()->second);
}

TEST(Arrays, KeepTheirDistanceInEveryFormat) {
  std::mt19937 random(1);
  std::vector<float> plain(100'000), moved(plain.size());
  for (std::size_t i = 0; i < plain.size(); ++i) {
    plain[i] = std::normal_distribution<float>()(random);
    moved[i] = plain[i] + 0.01F * std::normal_distribution<float>()(random);
  }
  const auto a = bytes_of(plain), b = bytes_of(moved);
  EXPECT_NEAR(apart(a, b), 0.01, 0.002);
  EXPECT_EQ(apart(npy("<f4", a), npy("<f4", b)), apart(a, b));
  EXPECT_EQ(apart(safetensors(a), safetensors(b)), apart(a, b));
  EXPECT_NEAR(apart(npy("<f2", bytes_of<std::uint16_t>({0x3C00})), npy("<f2", bytes_of<std::uint16_t>({0x4000}))),
              0.5, 1e-9);
  EXPECT_GT(apart(npy("<i8", bytes_of<long>({1000, 7})), npy("<i8", bytes_of<long>({1001, 7}))), 0);
  EXPECT_FALSE(arrays_in(bytes_of<int>({1, 2, 3, 4, 5, 6, 7, 8})));
}

Verdict written(const std::string& before, const std::string& after, const std::string& name = "out.npy") {
  WrittenFiles unchanged, changed;
  unchanged.files[name] = {1, std::nullopt, false, arrays_in(before)};
  changed.files[name] = {2, std::nullopt, false, arrays_in(after)};
  return compare_written({&unchanged, &unchanged}, changed, {0.01}, true, false).kind;
}

TEST(Arrays, KeepTheirShapeAndEveryRowUnlessTheyHoldTimes) {
  std::vector<float> plain(std::size_t{20'000} * 32, 1.5F);
  auto unfilled = plain;
  std::fill(unfilled.end() - 32, unfilled.end(), 0);
  const auto in = [](const std::vector<float>& values, const char* shape) {
    return npy("<f4", bytes_of(values), shape);
  };
  EXPECT_EQ(written(in(plain, "20000, 32"), in(plain, "20000, 32")), Verdict::close);
  EXPECT_EQ(written(in(plain, "20000, 32"), in(plain, "32, 20000")), Verdict::wrong);
  EXPECT_EQ(written(in(plain, "20000, 32"), in(unfilled, "20000, 32")), Verdict::wrong);
  EXPECT_EQ(written(in({6, 6}, "2,"), in({1, 1}, "2,"), "latencies.npy"), Verdict::not_checked);
  EXPECT_EQ(written(in({6, 6}, "2,"), in({1, 1}, "2,"), "time_embedding.npy"), Verdict::wrong);
}

TEST(Arrays, AreComparedByTheirValuesWhetherSavedByRowsOrByColumns) {
  const auto rows = bytes_of<float>({1, 2, 3, 4, 5, 6}), columns = bytes_of<float>({1, 4, 2, 5, 3, 6});
  EXPECT_EQ(written(npy("<f4", rows, "2, 3"), npy("<f4", columns, "2, 3", "True")), Verdict::close);
  EXPECT_EQ(written(npy("<f4", rows, "2, 3"), npy("<f4", rows, "2, 3", "True")), Verdict::wrong);
  EXPECT_EQ(written(npy("<c8", bytes_of<float>({1, 2, 3, 4, 5, 6, 7, 8}), "2, 2"),
                    npy("<c8", bytes_of<float>({1, 2, 5, 6, 3, 4, 7, 8}), "2, 2", "True")),
            Verdict::close);
}

TEST(MemoryOrder, GivesEachValueItsPlaceInAnyDenseLayout) {
  for (unsigned seed = 0; seed < 500; ++seed) {
    std::mt19937 random(seed);
    std::vector<std::size_t> axes(random() % 5);
    std::iota(axes.begin(), axes.end(), 0);
    std::shuffle(axes.begin(), axes.end(), random);
    Layout layout{std::vector<std::uint64_t>(axes.size()), std::vector<std::uint64_t>(axes.size())};
    std::uint64_t elements = 1;
    for (const auto axis : axes) {
      layout.strides[axis] = elements;
      elements *= layout.shape[axis] = 1 + random() % 4;
    }
    auto order = MemoryOrder::of(layout, elements).value();
    for (std::uint64_t in_memory = 0; in_memory < elements; ++in_memory) {
      std::uint64_t place = order.next(), offset = 0;
      for (auto axis = axes.size(); axis-- > 0; place /= layout.shape[axis])
        offset += place % layout.shape[axis] * layout.strides[axis];
      ASSERT_EQ(offset, in_memory) << seed;
    }
  }
  EXPECT_FALSE(MemoryOrder::of({{2, 3}, {6, 1}}, 12));
  EXPECT_FALSE(MemoryOrder::of({{2, 3}, {0, 1}}, 6));
  EXPECT_FALSE(MemoryOrder::of({{2, 3}, {3, 1}}, 7));
}

TEST(Arrays, OfRawBfloat16AreNotTakenForFp32) {
  std::vector<std::uint16_t> plain(1000);
  for (std::size_t i = 0; i < plain.size(); ++i) plain[i] = static_cast<std::uint16_t>(0x3F80 + i % 127);
  auto halved = plain;
  for (std::size_t i = 0; i < plain.size(); i += 2) halved[i] = 0;
  EXPECT_EQ(written(bytes_of(plain), bytes_of(halved), "out.bin"), Verdict::wrong);
}

TEST(Arrays, OfADamagedFileAreReadOrNotWithoutHarm) {
  const auto data = bytes_of<float>({1, 2, 3, 4});
  for (unsigned seed = 0; seed < 5000; ++seed) {
    std::mt19937 random(seed);
    auto file = seed % 2 == 0 ? npy("<f4", data) : safetensors(data);
    file[random() % file.size()] = static_cast<char>(random());
    file.resize(file.size() - random() % (seed % 3 == 0 ? file.size() : 1));
    const auto arrays = arrays_in(file);
    for (const auto& [name, sketch] : arrays.value_or(Arrays()).by_name) EXPECT_LE(sketch.count, file.size());
  }
}

std::string pickled(const std::string& text) { return "U" + std::string(1, static_cast<char>(text.size())) + text; }

std::string pickled(double number) {
  const auto bytes = bytes_of<double>({number});
  return "G" + std::string(bytes.rbegin(), bytes.rend());
}

/// An OrderedDict with a tensor of 2 by 3 floats, a count, a list and two numbers.
std::string checkpoint(char step, double accuracy, double scale = 1) {
  const auto tensor = "ctorch._utils\n_rebuild_tensor_v2\n((" + pickled("storage") + "ctorch\nFloatStorage\n" +
                      pickled("0") + "tQK\1K\2K\3\x86K\3K\1\x86tR";
  return "ccollections\nOrderedDict\n)R(" + pickled("weight") + tensor + pickled("step") + "K" + step +
         pickled("history") + "](K\1K" + step + "e" + pickled("best_acc") + pickled(accuracy) + pickled("scale") +
         pickled(scale) + "u.";
}

Verdict saved(const std::string& after, bool trains, bool whole_runs = true) {
  const auto run = [](const std::string& pickle) {
    WrittenFiles written;
    written.files["last.pt"] = {std::hash<std::string>()(pickle), std::nullopt, false,
                                Arrays{{}, read_checkpoint(pickle).value().plain}};
    return written;
  };
  const auto unchanged = run(checkpoint(40, 0.9));
  return compare_written({&unchanged, &unchanged}, run(after), {0.01}, whole_runs, trains).kind;
}

TEST(Checkpoints, NameEachTensorByItsKey) {
  const auto storage = read_checkpoint(checkpoint(40, 0.9)).value().storages.at("0");
  EXPECT_EQ(storage.shapes, "weight(2,3,)");
  EXPECT_EQ(storage.strides, (std::vector<std::uint64_t>{3, 1}));
  EXPECT_EQ(storage.type.kind, 'f');
}

TEST(Checkpoints, OfTrainingMayCountOtherwiseButNotScoreOtherwise) {
  EXPECT_EQ(saved(checkpoint(10, 0.901, 2), true), Verdict::close);
  EXPECT_EQ(saved(checkpoint(40, 0.4), true), Verdict::wrong);
  EXPECT_EQ(saved(checkpoint(10, 0.9), false), Verdict::wrong);
  EXPECT_EQ(saved(checkpoint(10, 0.4), true, false), Verdict::not_checked);
}

TEST(Checkpoints, ThatAreDamagedAreReadOrNotWithoutHarm) {
  int read = 0;
  for (unsigned seed = 0; seed < 5000; ++seed) {
    std::mt19937 random(seed);
    auto pickle = checkpoint(40, 0.9);
    EXPECT_FALSE(read_checkpoint(pickle.substr(0, random() % pickle.size())));
    pickle[random() % pickle.size()] = static_cast<char>(random());
    const auto found = read_checkpoint(pickle);
    if (!found) continue;
    ++read;
    EXPECT_LE(found->storages.size(), 1U);
  }
  EXPECT_GT(read, 1000);
  EXPECT_FALSE(read_checkpoint("]" + std::string(100'000, '\x85') + "."));
}

}  // namespace
}  // namespace gpudiag
