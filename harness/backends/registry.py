"""The backends. Other code asks one what it can do, and never compares its name."""

from seqct.harness.backends import gem5
from seqct.harness.backends.model import Backend, Budgets, Capability

DEFAULT = Backend(
    name="embedded",
    capabilities=frozenset(Capability) - {Capability.SCRIPTS},
    budgets=Budgets(
        campaign_cases=100_000,
        programs_per_batch=64,
        gadget_cases=96,  # Two pairs for each of the 24 start states.
        # Short functions get many pairs, and long ones enough for the most revealing start states.
        check={"instructions": 4_000_000, "fewest_pairs": 3, "most_pairs": 960},
        samples_workloads=False,
    ),
)
# A sign-off confirms its verdict on this one.
REFERENCE = Backend(
    name="gem5",
    capabilities=frozenset({Capability.SCRIPTS}),
    budgets=Budgets(
        campaign_cases=2_000,
        programs_per_batch=1,
        gadget_cases=48,
        check={"instructions": 200_000, "fewest_pairs": 1, "most_pairs": 48},
        samples_workloads=True,
    ),
    policy_cases="gem5_cases",
    hides_leaks=True,
    unavailable=gem5.unavailable,
    settings=gem5.server_commands,
    stamp=gem5.stamp,
    versions=lambda: {"gem5": gem5.version()},
)
BACKENDS = {each.name: each for each in (DEFAULT, REFERENCE)}


def able_to(capability: Capability) -> Backend:
    return next(each for each in BACKENDS.values() if each.can(capability))
