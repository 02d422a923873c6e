#include "measurement.hpp"

#include <nlohmann/json.hpp>

namespace bench {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(measurement, rounds, total_us, malloc_us, free_us, first_us,
                                   nulls, corrupt, peak_live_bytes, peak_live_is_estimate,
                                   demand_bytes, mapped_bytes, filled_percent, idle_device_bytes,
                                   idle_core_percent)

std::string to_json_text(const measurement& result) { return nlohmann::json(result).dump(); }

measurement parse_measurement(const std::string& json) {
  return nlohmann::json::parse(json).get<measurement>();
}

}  // namespace bench
