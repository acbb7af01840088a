#include "core/train/outcome.hpp"

#include "core/http/object_store.hpp"

namespace core {
namespace {

// To wait would not mend what another rank has found, so an outage is the lesser.
constexpr char kOutageMark = '1';
constexpr char kLastingMark = '2';

}  // namespace

std::string data_fault_of(const std::runtime_error& error) {
  if (dynamic_cast<const Outage*>(&error) != nullptr) return kOutageMark + std::string(error.what());
  const auto* refused = dynamic_cast<const StoreError*>(&error);
  return kLastingMark + std::string(error.what()) + (refused != nullptr ? "; " + refused->fix : "");
}

void throw_data_fault(const std::string& fault) {
  if (fault.starts_with(kOutageMark)) throw DataOutage(fault.substr(1));
  throw BadData(fault.substr(1));
}

}  // namespace core
