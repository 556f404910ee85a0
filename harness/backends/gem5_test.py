import functools
import os
import random
import subprocess
from pathlib import Path

import psutil
import pytest

import seqct
from seqct.harness import engine
from seqct.harness.backends import gem5
from seqct.harness.binary.target import Target
from seqct.harness.binary.victim import Victim
from seqct.harness.checking.pairs import run_check
from seqct.harness.options import Options
from seqct.harness.suites.gadgets import Gadget
from seqct.harness.support.workers import run_alone

needs_gem5 = pytest.mark.skipif(bool(gem5.unavailable()), reason=str(gem5.unavailable()))
PACKAGE = Path(seqct.__file__).parent
EXAMPLE = PACKAGE / "gem5-cassandra/examples/short_window.py"


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_a_missing_gem5_is_one_clear_message(tmp_path, monkeypatch):
    monkeypatch.setenv("GEM5_ROOT", str(tmp_path))
    with pytest.raises(seqct.UsageError, match="GEM5_ROOT"):
        seqct.fuzz(backend="gem5")


@needs_gem5
def test_every_gadget_does_what_is_expected_on_every_design():
    result = seqct.gadgets(backend="gem5", seed=5)
    assert result.reasons == []
    assert len({each.design for each in result.results}) == 7


@pytest.mark.parametrize("backend", ["embedded", pytest.param("gem5", marks=needs_gem5)])
@pytest.mark.parametrize(
    ("leak", "observer", "verdict"),
    [
        ("STRADDLING_STORE", "full", "violation"),
        ("LOAD_FROM_A_LARGE_REGION", "full", "violation"),
        ("LOAD_THAT_OUTLASTS_THE_RUN", "l1d", "violation"),
        ("FETCH_FROM_NOWHERE", "pages", "violation"),
        ("LOCKED_ACCESS", "l1d", "violation"),
        ("BEHIND_FALSE_DEPENDENCIES", "l1d", "violation"),
        ("AFTER_A_SQUASHED_FENCE", "l1d", "violation"),
        ("NOTHING", "full", "pass"),
    ],
)
def test_faint_leaks_are_seen(backend, leak, observer, verdict):
    source = PACKAGE / "gem5-cassandra/plugin/testdata/faint_leaks.S"
    build_victim(source, f"-D{leak}")
    options = {"design": "baseline", "backend": backend, "observer": observer}
    result = seqct.check("victim", entry="gadget", secret="secret", **options)
    assert result.verdict == verdict
    if backend == "embedded" and leak == "STRADDLING_STORE":
        assert [each.transmitter for each in result.findings] == ["store"]


def counters_of(program, inputs=(b"",), backend="gem5", for_timing=False, **start):
    settings = Options(design="baseline", backend=backend).settings(for_timing=for_timing)
    request = {"inputs": list(inputs), "start": {"cached": "everything", **start}}
    runs = run_alone(functools.partial(engine.Tester(settings).measure, program, request))
    assert not any(run["problem"] for run in runs)
    return [run["counters"] for run in runs]


def measure(gadget, inputs):
    return counters_of(Gadget.read(PACKAGE / f"gadgets/{gadget}.S").victim(1).program, inputs)


def build_victim(*arguments):
    command = ["gcc", "-static", "-nostdlib", f"-I{PACKAGE}", *arguments, "-o", "victim"]
    subprocess.run(command, check=True)


def victim_of(body):
    Path("victim.S").write_text(
        f'#include "gadgets/gadget.h"\nCRYPTO loop\ngadget:\n{body}\nret\nEND\n'
    )
    build_victim("victim.S")
    return Victim(Target(elf=Path("victim"), entry="gadget"), 1)


@needs_gem5
@pytest.mark.parametrize(
    "step",
    [
        "mov rax, [zero + rax]",
        "mov [slot], rax; mov rax, [slot]",
        "mov [slot], rax; mov [slot + 8], rax",
        "mul rbx",
        "shl rax, 1; shr rbx, 2",  # gem5's microcode makes each wait for the other's flags.
    ],
)
def test_the_backends_take_the_same_cycles_over_a_chain(step):
    loop = f"xor eax, eax; mov ecx, 200\n1: .rept 10\n{step}\n.endr\nsub ecx, 1; jnz 1b"
    program = victim_of(loop).program
    embedded, reference = (
        counters_of(program, backend=backend, for_timing=True)[0]["cycles"]
        for backend in ("embedded", "gem5")
    )
    assert embedded == pytest.approx(reference, rel=0.05)


@needs_gem5
def test_changed_microcode_computes_what_the_model_does():
    steps = "xchg rdx, rdx; xchg ebx, ebx; xchg cx, cx; xchg ch, ch; xchg ah, al; xor si, si"
    steps += "; lea rdi, [rdi + rdi * 2]; lea r8w, [rdx + 1]; movq xmm1, rdx; movd r9d, xmm1"
    registers = ("rax", "rbx", "rcx", "rdx", "rsi", "rdi", "r8", "r9")
    filled = "".join(f"mov {name}, {-0x1234567 * (n + 1)}; " for n, name in enumerate(registers))
    assert counters_of(victim_of(filled + steps).program)[0]["cycles"]


@needs_gem5
def test_a_target_that_the_attacker_trained_is_predicted():
    program = victim_of("jmp [rip + 2f]; int3; 1: ret; 2: .quad 1b").program
    jump = program["registers"]["pc"]
    cold, trained = (
        counters_of(program, targets=targets)[0]["mispredictions"]
        for targets in ([], [{"pc": jump, "target": jump + 7}])
    )
    assert (cold, trained) == (1, 0)


@needs_gem5
def test_under_another_allocator_each_case_has_a_fork_and_the_same_result(monkeypatch):
    Path("allocator.c").write_text(
        "void* __libc_malloc(unsigned long);\n"
        "void* malloc(unsigned long size) { return __libc_malloc(size); }\n"
    )
    subprocess.run(["gcc", "-shared", "-fPIC", "allocator.c", "-o", "allocator.so"], check=True)
    inputs = [random.Random(seed).randbytes(65) for seed in range(8)]
    rewound = measure("v1/input_dependent_check", inputs)
    monkeypatch.setenv("LD_PRELOAD", str(Path("allocator.so").absolute()))
    assert measure("v1/input_dependent_check", inputs) == rewound


@needs_gem5
def test_a_store_bypass_counts_as_a_squash():
    bypassed, fenced = (measure(f"v4/stale_secret_{each}", [b""]) for each in ("load", "fenced"))
    assert bypassed[0]["squashes"] == fenced[0]["squashes"] + 1


@needs_gem5
def test_a_case_leaves_nothing_behind_for_the_next():
    chance = random.Random(1)
    inputs = [chance.randbytes(65) for _ in range(20)]
    forwards = measure("v1/input_dependent_check", inputs)
    assert measure("v1/input_dependent_check", inputs[::-1])[::-1] == forwards
    assert len({each["cycles"] for each in forwards}) > 1


@needs_gem5
@pytest.mark.parametrize(
    ("change", "suites"), [("pass", "v1,v2,redirect"), ("cpu.branchPred = TournamentBP()", "v1")]
)
def test_an_architects_cpu_without_a_defence_leaks_as_the_baseline_does(change, suites):
    Path("open.py").write_text(
        f"from m5.objects import *\ndef build_cpu(cpu):\n    {change}\n    return cpu\n"
    )
    results = seqct.gadgets(backend="gem5", design="open.py", suite=suites).results
    leaky = [Gadget.read(PACKAGE / f"gadgets/{r.suite}/{r.name}.S").is_leaky for r in results]
    assert [each.leaks for each in results] == leaky


@needs_gem5
def test_random_programs_leak_on_baseline_through_every_source():
    result = seqct.fuzz(backend="gem5", design="baseline", cases=6_400)
    returns = seqct.fuzz(backend="gem5", design="baseline", suite="rsb", cases=1_280)
    assert {"pht", "btb", "rsb", "stl"} <= {f.source for f in result.findings + returns.findings}
    assert result.problems == []
    assert {"atomic", "line-crossing load", "vector"} <= result.control_classes.keys()
    assert {"pht", "btb", "stl"} <= result.control_classes["integer"].keys()
    assert seqct.replay(result.findings[0].path).verdict == "violation"


@needs_gem5
@pytest.mark.parametrize("contract", ["ct-seq", "ct+div-seq"])
def test_cassandra_passes_with_a_working_control(contract):
    result = seqct.fuzz(backend="gem5", contract=contract, cases=3_200, seed=4)
    assert result.reasons == [] and result.replayed_share >= 0.6


@needs_gem5
def test_bearssl_is_replayed_and_gives_its_test_vector():
    workloads = [f"bearssl/{name}" for name in ("chacha20", "poly1305", "sha256", "aes_ct")]
    result = seqct.evaluate(backend="gem5", design="cassandra+stl", workload=workloads)
    rows = [row for row in result.results if row.design == "cassandra+stl"]
    assert len(rows) == 4
    for row in rows:
        assert row.output_is_right and row.counts["wrongly_replayed_branches"] == 0
        assert row.counts["replayed_branches"] >= 0.95 * row.counts["crypto_branches"]
        assert row.counts["predictor_lookups"] == 0


@needs_gem5
def test_an_architects_own_cpu_is_tested_with_our_baseline_as_control():
    result = seqct.fuzz(backend="gem5", design=str(EXAMPLE), cases=1_280)
    assert result.verdict == "violation" and result.control["leaking_programs"]


def children_of(process):
    return [each.pid for each in psutil.Process(int(process)).children()]


def gem5_processes_after_running(designs):
    program = Gadget.read(PACKAGE / "gadgets/v1/bounds_check_load.S").victim(1).program
    found = [run_check(program, Options(design=d, backend="gem5"), 6)["findings"] for d in designs]
    return len(children_of(os.getpid())), list(map(bool, found))


@needs_gem5
def test_designs_share_one_gem5():
    work = functools.partial(gem5_processes_after_running, ["baseline", "stall", "baseline"])
    assert run_alone(work) == (1, [True, False, True])


def leaks_before_and_after_an_edit():
    program = Gadget.read(PACKAGE / "gadgets/v1/bounds_check_load.S").victim(1).program
    found = []
    for entries in (2, 512):
        Path("mine.py").write_text(
            f"def build_cpu(cpu):\n    cpu.numROBEntries = {entries}\n    return cpu\n"
        )
        found += [
            bool(run_check(program, Options(design="mine.py", backend="gem5"), 6)["findings"])
        ]
    return found


@needs_gem5
def test_a_worker_does_not_go_on_testing_a_design_that_has_been_edited():
    assert run_alone(leaks_before_and_after_an_edit) == [False, True]


@needs_gem5
def test_a_campaign_is_not_resumed_on_an_edited_design():
    design = Path("mine.py")
    design.write_text(EXAMPLE.read_text())
    options = {"backend": "gem5", "design": "mine.py", "out": "out", "jobs": 1}
    seqct.fuzz(cases=2, **options)
    assert seqct.fuzz(resume=True, **options).resumed_cases == 2
    design.write_text(design.read_text().replace("24", "512"))
    with pytest.raises(seqct.UsageError, match="has changed"):
        seqct.fuzz(resume=True, **options)


@needs_gem5
def test_an_architects_own_caches_and_prefetcher_are_used():
    Path("caches.py").write_text(
        "from m5.objects import *\n"
        "def build_cache(name, cache):\n"
        "    if name == 'l1d':\n"
        "        cache.prefetcher, cache.replacement_policy = StridePrefetcher(), RandomRP()\n"
        "    return cache\n"
    )
    result = seqct.fuzz(backend="gem5", design="caches.py", cases=384, seed=2)
    assert result.verdict == "violation" and result.problems == []


@needs_gem5
def test_a_configuration_that_gem5_rejects_is_bad_input():
    Path("broken.py").write_text("def build_cpu(cpu):\n    raise ValueError('no such core')\n")
    with pytest.raises(seqct.UsageError, match="no such core"):
        seqct.fuzz(backend="gem5", design="broken.py", cases=2)


@needs_gem5
def test_a_cpu_that_hangs_costs_one_case_each_and_is_recorded():
    # Fetch never reaches decode, so nothing commits.
    Path("stuck.py").write_text("def build_cpu(cpu):\n    cpu.fetchQueueSize = 0\n    return cpu\n")
    result = seqct.fuzz(backend="gem5", design="stuck.py", cases=4, jobs=1)
    assert (result.verdict, result.counts["unjudged_cases"]) == ("inconclusive", 4)
    assert Path(result.problems[0].path, "case.msgpack.gz").exists()
    commands = (each.info["cmdline"] or () for each in psutil.process_iter(["cmdline"]))
    assert not [each for each in commands if str(Path("stuck.py").absolute()) in each]
