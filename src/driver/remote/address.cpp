#include "driver/remote/address.h"

#include <algorithm>
#include <cctype>
#include <cerrno>
#include <map>

#include "support/error.h"
#include "support/process.h"
#include "support/text.h"

namespace ingot::driver::remote {
namespace {

constexpr std::string_view kSsh = "ssh://";

using Options = std::map<std::string, std::string>;

/// Each of `known`, with "" for those that are not given.
Options parse_options(std::string_view query, const Words& known) {
  Options options;
  for (const std::string& key : known) options[key] = "";
  for (const std::string& option : split(query, '&')) {
    const size_t equals = std::min(option.find('='), option.size());
    const std::string key = option.substr(0, equals);
    if (!options.contains(key)) refuse("there is no option '{}'; {}", key, suggestion(key, known));
    if (equals + 1 >= option.size()) refuse("{0} lacks a value; write {0}=VALUE", key);
    options[key] = option.substr(equals + 1);
  }
  return options;
}

/// ssh takes a leading '-' for an option, and may put these names into a ProxyCommand, which a shell reads.
void check_name(std::string_view role, std::string_view name, std::string_view punctuation) {
  const auto is_plain = [&](char letter) {
    return std::isalnum(static_cast<unsigned char>(letter)) != 0 ||
           punctuation.find(letter) != std::string::npos;
  };
  if (name.empty() || name.starts_with('-') || !std::ranges::all_of(name, is_plain))
    refuse("'{}' is not a {}'s name; write ssh://[user@]host[:port]", name, role);
}

Words ssh_destination(std::string host) {
  Words words;
  if (host.ends_with('/')) host.pop_back();
  if (const size_t at = host.rfind('@'); at != std::string::npos) {
    words = {"-l", host.substr(0, at)};
    check_name("user", words.back(), "._-@");
    host.erase(0, at + 1);
  }
  if (const size_t colon = host.rfind(':'); colon != std::string::npos && !host.ends_with(']')) {
    const int64_t port = parse_integer(host.substr(colon + 1)).value_or(0);
    if (port < 1 || port > UINT16_MAX) refuse("'{}' is not a port's number", host.substr(colon + 1));
    words = words + Words{"-p", std::to_string(port)};
    host.resize(colon);
  }
  const bool is_ipv6 = host.starts_with('[') && host.ends_with(']');
  if (is_ipv6) host = host.substr(1, host.size() - 2);
  check_name("host", host, is_ipv6 ? "._-:%" : "._-");
  return words + Words{"--", host};
}

Words ssh_command(const std::string& destination) {
  // As with scp, what the user has configured for interactive sessions is off.
  const Words options = {"-T",
                         "-x",
                         "-a",
                         "-oClearAllForwardings=yes",
                         "-oPermitLocalCommand=no",
                         "-oRemoteCommand=none",
                         "-oServerAliveInterval=15"};
  const Words words = options + ssh_destination(destination) + Words{"exec sh"};
  return Words{find_tool({"ssh", "openssh-client"})} + words;
}

Words ray_command(const Options& options) {
  const std::string& cpus = options.at("cpus");
  if (!cpus.empty() && parse_integer(cpus).value_or(0) < 1) refuse("cpus takes a whole number from 1 up");
  // If ingot runs inside Python, that is the one with its extras.
  const std::string python = std::string_view(program_invocation_short_name).starts_with("python")
                                 ? program_invocation_name
                                 : "python3";
  return {find_tool({python, "python3"}),     "-P", "-c",
          remote_scripts().at("ray_link.py"), cpus, options.at("resource")};
}

}  // namespace

bool is_ray(std::string_view device) { return device.substr(0, device.find('?')) == "ray"; }

bool is_remote(std::string_view device) { return device.starts_with(kSsh) || is_ray(device); }

Address parse_address(const std::string& device) {
  Address address{.name = device.substr(0, device.find('?'))};
  const std::string query = device.substr(std::min(address.name.size() + 1, device.size()));
  const bool on_ray = is_ray(device);
  try {
    const Options options =
        parse_options(query, Words{"device", "path"} + (on_ray ? Words{"cpus", "resource"} : Words{}));
    if (!options.at("device").empty()) address.device = options.at("device");
    address.folder = options.at("path");
    address.command = on_ray ? ray_command(options) : ssh_command(address.name.substr(kSsh.size()));
  } catch (const UserError& error) {
    refuse("--device {}: {}", device, error.what());
  }
  return address;
}

}  // namespace ingot::driver::remote
