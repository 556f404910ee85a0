"""The plug-in's SimObjects. Import this from any gem5 configuration to give a CPU Cassandra."""

import _cassandra
import m5.internal.params
from m5.objects import LTAGE, SimpleBTB
from m5.params import NULL, Param

m5.internal.params.CassandraPredictorParams = _cassandra.CassandraPredictorParams
m5.internal.params.SteeredBtbParams = _cassandra.SteeredBtbParams


class SteeredBtb(SimpleBTB):
    type = "SteeredBtb"
    cxx_header = "gem5-cassandra/plugin/predictor.h"


class CassandraPredictor(LTAGE):
    """Use as the `branchPred` of an X86O3CPU."""

    type = "CassandraPredictor"
    cxx_header = "gem5-cassandra/plugin/predictor.h"

    design = Param.String("cassandra+stl", "The design whose front-end rules apply")
    traces = Param.String("", "A file with the crypto ranges and traces of the program")
    btu_entries = Param.Unsigned(16, "Entries in each of the BTU's three tables")
    btu_associativity = Param.Unsigned(16, "Ways of the BTU; 1 is direct-mapped")
    btu_latency = Param.Unsigned(20, "Cycles to read a trace or a checkpoint from memory")
    btu_cold_latency = Param.Unsigned(160, "The same, for a line that has not been read before")
    decode_latency = Param.Unsigned(2, "Cycles until decode gives a direct branch's target")
    straight_line = Param.Bool(False, "Fetch runs straight past returns and indirect jumps")
    ssbd = Param.Bool(False, "Loads wait for every older store, whatever the design")

    # The plug-in has its own return stack, and predicts indirect branches with the BTB.
    btb = SteeredBtb()
    ras = NULL
    indirectBranchPred = NULL
    instShiftAmt = 0

    def regProbeListeners(self) -> None:
        self.getCCObject().attach(self.get_parent().getCCObject())
