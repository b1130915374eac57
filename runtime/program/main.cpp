// ingot-run: the part of `ingot run` that a board needs, on the runtime alone.
#include <getopt.h>

#include <algorithm>
#include <charconv>
#include <cstdio>
#include <cstdlib>
#include <filesystem>

#include "runtime/program/arrays.h"
#include "runtime/program/report.h"
#include "runtime/stopwatch.h"

namespace ingot::runtime {
namespace {

constexpr int kUsageStatus = 2;
constexpr int kRefusalStatus = 4;

constexpr const char* kHelp = R"(Runs, times and profiles a package from `ingot compile`.
Usage: ingot-run PACKAGE [OPTIONS]

  -i, --inputs FILE   An uncompressed .npz keyed by input names, or one .npy; other inputs are zeros
  -o, --outputs FILE  The .npz file to write: output_0, output_1, ...
  --threads N         The default is the cores that the process may use
  --print-time        Time an inference, after a warm-up
  --repeat N          Samples to time
  --number N          Inferences to average in a sample
  --profile           Time each kernel
  --json              Print the results as one JSON object
  --version
)";

constexpr option kFlags[] = {{"inputs", required_argument, nullptr, 'i'},
                             {"outputs", required_argument, nullptr, 'o'},
                             {"threads", required_argument, nullptr, 't'},
                             {"print-time", no_argument, nullptr, 'T'},
                             {"repeat", required_argument, nullptr, 'r'},
                             {"number", required_argument, nullptr, 'n'},
                             {"profile", no_argument, nullptr, 'p'},
                             {"json", no_argument, nullptr, 'j'},
                             {"version", no_argument, nullptr, 'v'},
                             {"help", no_argument, nullptr, 'h'},
                             {}};

struct Request {
  std::string package;
  std::string inputs;
  std::string outputs;
  int threads = available_cores();
  Sampling sampling;
  bool time = false;
  bool profile = false;
  bool json = false;
};

[[noreturn]] void answer(const char* text) { std::exit(std::fputs(text, stdout) < 0 ? kRefusalStatus : 0); }

[[noreturn]] void misused(const std::string& why) {
  std::fprintf(stderr, "Error: %s; see ingot-run --help\n", why.c_str());
  std::exit(kUsageStatus);
}

int parse_count(const std::string& flag, const std::string& text) {
  int count = 0;
  const char* end = text.data() + text.size();
  if (std::from_chars(text.data(), end, count).ptr != end || count < 1) {
    misused(flag + " takes a positive integer, not '" + text + "'");
  }
  return count;
}

Request parse_arguments(int argc, char** argv) {
  Request request;
  for (int flag = 0; (flag = getopt_long(argc, argv, "i:o:h", kFlags, nullptr)) != -1;) {
    switch (flag) {
      case 'i': request.inputs = optarg; break;
      case 'o': request.outputs = optarg; break;
      case 't': request.threads = parse_count("--threads", optarg); break;
      case 'T': request.time = true; break;
      case 'r': request.sampling.samples = parse_count("--repeat", optarg); break;
      case 'n': request.sampling.number = parse_count("--number", optarg); break;
      case 'p': request.profile = true; break;
      case 'j': request.json = request.time = true; break;
      case 'v': answer("ingot-run " INGOT_VERSION "\n");
      case 'h': answer(kHelp);
      default: misused("that is not a valid flag");  // getopt has named it
    }
  }
  if (argc - optind != 1) misused("give one package");
  request.package = argv[optind];
  if (!request.outputs.empty() && !request.outputs.ends_with(".npz")) request.outputs += ".npz";
  return request;
}

void run(Request request) {
  for (const std::string& source : {request.inputs, request.package}) {
    if (std::error_code missing; std::filesystem::equivalent(source, request.outputs, missing)) {
      throw Error("--outputs would overwrite " + source);
    }
  }
  const Stopwatch opening;
  const Package package(request.package);
  const Manifest& manifest = package.manifest();
  Report report{manifest, request.threads, opening.milliseconds()};
  const Inputs inputs = read_inputs(manifest.inputs, request.inputs);
  for (const std::string& notice : inputs.notices)
    std::fprintf(stderr, "Note: %s\n", escaped(notice).c_str());

  const Stopwatch starting;  // reading the inputs is no part of loading
  Instance instance(package, request.threads);
  const std::span<const TensorView> outputs = instance.run(inputs.views);
  report.load_ms += starting.milliseconds();
  for (const auto& [data, shape] : outputs) report.output_shapes.emplace_back(shape.begin(), shape.end());
  const std::string packed = request.outputs.empty() ? "" : pack_outputs(manifest.outputs, outputs);

  if (request.time) report.times_ms = time_inferences(instance, inputs.views, request.sampling);
  request.sampling.samples = std::max(request.sampling.samples, kLeastProfileSamples);
  if (request.profile) report.profile = profile_steps(manifest, instance, inputs.views, request.sampling);

  if (!request.outputs.empty()) write_file(request.outputs, packed);
  request.json ? report.print_json() : report.print_text();
  if (std::fflush(stdout) != 0) throw Error("cannot write to stdout");
}

}  // namespace
}  // namespace ingot::runtime

int main(int argc, char** argv) {
  using namespace ingot::runtime;
  try {
    run(parse_arguments(argc, argv));
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "Error: %s\n", escaped(error.what()).c_str());
    return kRefusalStatus;
  }
}
