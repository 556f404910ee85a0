// Our numbers for Zydis's registers.
#pragma once

#include "machine/decoded.h"
#include "machine/instruction.h"

namespace seqct {

inline Slice slice_of(ZydisRegister reg) {
  const auto id = static_cast<uint8_t>(ZydisRegisterGetId(reg));
  switch (ZydisRegisterGetClass(reg)) {
    case ZYDIS_REGCLASS_GPR8:  // Numbered al..bl, ah..bh, spl..r15b.
      return {static_cast<uint8_t>(id < 4 ? id : id - 4), id >= 4 && id < 8, 1};
    case ZYDIS_REGCLASS_GPR16:
      return {id, 0, 2};
    case ZYDIS_REGCLASS_GPR32:
      return {id, 0, 4};
    case ZYDIS_REGCLASS_GPR64:
      return {id, 0, 8};
    case ZYDIS_REGCLASS_XMM:
      return {vector_register(id), 0, 16};
    case ZYDIS_REGCLASS_YMM:
      return {vector_register(id), 0, 32};
    case ZYDIS_REGCLASS_ZMM:
      return {vector_register(id), 0, 64};
    case ZYDIS_REGCLASS_MASK:
      return {static_cast<uint8_t>(kFirstMask + id), 0, 8};
    case ZYDIS_REGCLASS_FLAGS:
    case ZYDIS_REGCLASS_IP:
      return {};
    default:
      return reg == ZYDIS_REGISTER_NONE ? Slice{} : Slice{kOtherState};
  }
}

}  // namespace seqct
