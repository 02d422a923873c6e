// The command line of `lanemalloc report`.
#pragma once

#include <CLI/CLI.hpp>
#include <map>
#include <memory>
#include <string>

#include "common/decimal_option.hpp"
#include "report/report.hpp"

namespace lanemalloc::detail::reporting {

inline void add_report_command(CLI::App& app) {
  static const std::map<std::string, figure> orders{
      {"peak", &figures::peak_bytes},   {"bytes", &figures::bytes},
      {"calls", &figures::calls},       {"leaks", &figures::live_bytes},
      {"failures", &figures::failures}, {"short-lived", &figures::short_lived_blocks}};
  const auto request = std::make_shared<report_request>();
  CLI::App* command =
      app.add_subcommand("report", "Show a heap profile: its peak, its leaks and their sites");
  command->add_option("file", request->file, "What --profile FILE recorded")->required();
  command->add_flag("--json", request->is_json, "Print totals by site, kernel and size, as JSON");
  command
      ->add_option(
          "--html", request->page,
          "Write a page with a timeline, tables and a map of the heap; - is standard output")
      ->type_name("PAGE");
  command
      ->add_option("--top", request->top,
                   "How many sites to print, or 0 for all; default: 10, and all with --json")
      ->transform(decimal());
  command
      ->add_option_function<std::string>(
          "--sort", [request](const std::string& name) { request->order = orders.at(name); },
          "What ranks the sites; default: peak, their live bytes at the heap's peak")
      ->check(CLI::IsMember(orders));
  command->footer("Example: lanemalloc report run.lmprof --sort leaks --top 3");
  command->callback([request] {
    if (request->is_json && request->page == "-") {
      throw CLI::ValidationError("--json and --html - cannot share standard output");
    }
    write_report(*request);
  });
}

}  // namespace lanemalloc::detail::reporting
