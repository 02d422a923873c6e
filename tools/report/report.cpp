#include "report/report.hpp"

#include <cerrno>
#include <cstddef>
#include <stdexcept>
#include <system_error>

#include "common/file.hpp"
#include "report/json.hpp"
#include "report/names.hpp"
#include "report/page.hpp"
#include "report/text.hpp"
#include "report/totals.hpp"

namespace lanemalloc::detail::reporting {
namespace {

void write_to(const file& target, const std::string& name, const std::string& text) {
  if (target.descriptor() < 0 || !target.write(text)) {
    throw std::system_error(errno, std::generic_category(), "cannot write to " + name);
  }
}

void print_report(const std::string& text) {
  write_to(file(dup(STDOUT_FILENO)), "standard output", text);
}

// `report --html *.lmprof` names another profile as the page.
void save_page(const fs::path& page, const fs::path& source, const std::string& text) {
  const std::string name = printable(page.string());
  std::error_code ignored;
  if (fs::equivalent(page, source, ignored) || looks_like_profile(page)) {
    throw std::runtime_error(name + " is a profile, which the page would overwrite");
  }
  write_to(file(open(page.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666)), name, text);
}

}  // namespace

void write_report(const report_request& request) {
  const profile run = read_profile(request.file);
  const totals sums = add_up(run, request.order);
  const std::size_t wanted = request.top.value_or(request.is_json ? 0 : 10);
  const std::size_t top = wanted == 0 ? sums.sites.size() : wanted;

  if (request.page == "-") {
    print_report(page_report(run, sums));
  } else if (request.page) {
    save_page(*request.page, request.file, page_report(run, sums));
  }
  if (request.is_json) {
    print_report(json_report(run, sums, top));
  } else if (!request.page) {
    print_report(text_report(run, sums, top));
  }
}

}  // namespace lanemalloc::detail::reporting
