#include "ulpine/pjrt/sharding_proto.h"

#include "ulpine/pjrt/protobuf.h"

namespace ulpine::pjrt {
namespace {

// Field numbers, and the values of the enum Type.
constexpr int kShardingType = 1, kGrid = 3, kGridDevices = 4, kEndsInCopies = 6, kSubgroupTypes = 8;
constexpr int kReplicatedType = 0, kMaximalType = 1, kTiledType = 3, kManualType = 4,
              kUnreducedType = 6;

}  // namespace

std::string serialize(const Sharding& sharding) {
  if (sharding.is_replicated()) return integer_field(kShardingType, kReplicatedType);
  if (sharding.is_manual()) return integer_field(kShardingType, kManualType);
  std::string message =
      integer_field(kShardingType, sharding.is_tiled() ? kTiledType : kMaximalType);
  for (const int64_t device : sharding.devices()) message += integer_field(kGridDevices, device);
  if (!sharding.is_tiled()) return message + integer_field(kGrid, 1);

  for (const int64_t tiles : sharding.tiles()) message += integer_field(kGrid, tiles);
  const bool has_only_copies = sharding.subgroups() == Sharding::Subgroups();
  for (const auto& [type, size] : {std::pair(kManualType, sharding.subgroups().manual),
                                   std::pair(kUnreducedType, sharding.subgroups().unreduced),
                                   std::pair(kReplicatedType, sharding.copies())}) {
    if (size == 1) continue;
    message += integer_field(kGrid, size);
    message +=
        has_only_copies ? integer_field(kEndsInCopies, 1) : integer_field(kSubgroupTypes, type);
  }
  return message;
}

}  // namespace ulpine::pjrt
