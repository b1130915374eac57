// Serves requests on several threads. They share a package's code and weights, and each has an instance.
#include <array>
#include <cstdio>
#include <future>
#include <ingot/ingot.hpp>
#include <vector>

#include "../digits/best.h"
#include "../digits/six.h"

namespace {

constexpr int kWorkers = 4;
constexpr int kRequests = 100;

int count_sixes(const ingot::Package& package) {
  ingot::Instance instance(package, /*threads=*/1);  // the workers keep the cores busy already
  std::array<float, 64> image{};
  std::array<float, 10> probabilities{};
  int sixes = 0;
  for (int request = 0; request < kRequests; ++request) {
    draw_six(image.data());
    instance.run({ingot::tensor(image)}, {ingot::buffer(probabilities)});
    if (best_digit(probabilities.data()) == 6) ++sixes;
  }
  return sixes;
}

}  // namespace

int main(int argc, char** argv) try {
  const ingot::Package package(argc > 1 ? argv[1] : "digits.tar");
  std::array<std::future<int>, kWorkers> workers;
  for (std::future<int>& worker : workers) worker = std::async(std::launch::async, count_sixes, package);
  int sixes = 0;
  for (std::future<int>& worker : workers) sixes += worker.get();
  std::printf("%d of %d images are sixes\n", sixes, kWorkers * kRequests);
} catch (const ingot::Error& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
