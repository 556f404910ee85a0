import random

import pytest

from seqct.mitigations.pages.harden import harden
from seqct.mitigations.pages.testing import (
    HEAD,
    TESTDATA,
    harden_and_compare,
    hardened,
    methods,
    verdict,
)
from seqct.workloads.kernels import build

COMPILERS = ("gcc -O0", "gcc -O2 -fPIE", "clang -O2")


@pytest.mark.parametrize(
    ("name", "optimise", "method", "compiler"),
    [
        *(("bignum", True, "if-conversion", each) for each in COMPILERS),
        *(("scalar", True, "grouping", each) for each in COMPILERS),
        *(("jumps", True, "if-conversion", each) for each in COMPILERS),
        *(("staged", True, "multiplexing", each) for each in COMPILERS),
        ("bignum", False, "multiplexing", "gcc -O2"),
        ("scalar", False, "multiplexing", "gcc -O2"),
    ],
)
def test_branches_no_longer_show_the_key(tmp_path, name, optimise, method, compiler):
    text = (TESTDATA / f"{name}.c").read_text()
    result, before, after = harden_and_compare(
        tmp_path, text, compiler, secret="key", optimise=optimise
    )
    assert methods(result) == {method}
    assert (verdict(before, 8), verdict(after)) == ("not-constant-time", "pass")


def test_blocks_that_together_outgrow_a_page_take_turns(tmp_path):
    def arm(seed):
        numbers = random.Random(seed).sample(range(1 << 30), 200)
        return "".join(f"a = (a ^ a >> 7) * {each}u;" for each in numbers)

    text = f"""{HEAD} void workload(void) {{ unsigned a = key[1];
      if (key[0] & 1) {{ {arm(1)} }} else {{ {arm(2)} }}
      memcpy(output, &a, 4); }}"""
    after = harden_and_compare(tmp_path, text, secret="key", optimise=False)[2]
    assert "_entries2[]" in (tmp_path / "out.c").read_text()
    assert verdict(after) == "pass"


def test_a_group_that_outgrows_its_page_is_hidden_another_way(tmp_path):
    steps = "".join(f"a = (a ^ a >> 7) * {each}u;" for each in range(1001, 2401, 2))
    text = f"unsigned f(unsigned a) {{ if (a & 1) a++; {steps} return a; }}"
    assert methods(hardened(tmp_path, text, secret="a")) == {"if-conversion"}


def test_a_call_tree_is_not_walked_path_by_path(tmp_path):
    text = "int g0(int x) { return x; }"
    text += "".join(f"int g{n + 1}(int x) {{ return g{n}(x) + g{n}(x + 1); }}" for n in range(40))
    assert hardened(tmp_path, text + "int f(int k) { return k ? g40(k) : 0; }", secret="k").branches


def test_threads_and_signal_handlers_have_their_own_staging_areas(tmp_path):
    source, output, elf = TESTDATA / "threads.c", tmp_path / "out.c", tmp_path / "out"
    assert methods(harden(source, output=output, secret="times")) == {"multiplexing"}
    build.run("gcc", "-O2", "-pthread", output, "-o", elf)
    assert build.run(elf) == "0 wrong"


def test_a_dummy_arm_neither_traps_nor_leaves_its_guard(tmp_path):
    text = f"""{HEAD}
    uint8_t *volatile nowhere;
    void workload(void) {{
      uint8_t *p = nowhere;
      for (int i = 0; i < 8; ++i) {{
        if (key[i]) output[i] = 200 / key[i];
        if (p && key[i] && key[i + 1]) *p = 1;
        if (key[i] && p != 0 && *p + key[1]) *p = 1;
        if (key[i] || !p) ++output[20]; else *p = 1;
        if (!(key[i] & 1 || !p)) *p = 1;
        output[21] += key[i] & 1 && p ? *p : 3;
        output[22] += !p || key[i] & *p;
        for (int j = 0; j < 2; ++j) {{ if (!p || key[j]) break; *p = 1; }}
        for (int j = 0; j < 2; ++j) {{ if (key[j] || !p) continue; *p = 1; }}
        output[8 + i] = key[i] ? 200 % key[i] : -1;
      }}
    }}"""
    harden_and_compare(tmp_path, text, secret="key")


def random_statement(rng, depth, calls, jumps=()):
    def value():
        return rng.choice(["a", "b", "s.x", "output[3]", "key[7]", "T[a & 3]", "*p", "77u"])

    def test():
        one, two = (f"({value()} ^ key[{rng.randrange(64)}]) & {rng.choice('124')}" for _ in "12")
        public = f"message[{rng.randrange(9)}] & 1"
        mixed = (f"{one} && {public}", f"{public} || {one}", f"({one} || {public}) && {two}")
        return rng.choice(
            [
                one,
                f"{one} && {two}",
                f"!({one}) || {two}",
                f"{one} && ++b + key[1]",
                *(f"({x})" for x in mixed),
            ]
        )

    def inner(*more):
        return random_statement(rng, depth - 1, calls, (*jumps, *more))

    place = rng.choice(["a", "(b)", "s.x", "*p", f"output[{rng.randrange(64)}]"])
    forms = [
        lambda: f"{place} {rng.choice(['=', '+=', '^=', '*='])} {value()} + 1;",
        lambda: f"{place} /= {value()} | 1;",
        lambda: rng.choice([f"({place})++;", f"--{place};", "output[9] = a--;"]),
        lambda: f"output[8] += {test()} ? a++ : {value()};",
        lambda: "a += helper(p, b);" if calls else "b = a = b + 3;",
        lambda: f"if ({test()}) {rng.choice(jumps or ['++a;'])}",
        lambda: f"if ({test()}) {{ {inner()} {inner()} }}",
        lambda: f"if ({test()}) {{{inner()}}} else {inner()}",
        lambda: (
            f"for (int i = 0;; i++) {{ if (i == 2) break; {inner()} }}" if not jumps else inner()
        ),
        lambda: (
            f"for (int i = 0; i < 3; ++i) {{ {inner('break;', 'continue;')} {inner('break;')} }}"
        ),
        lambda: (
            f"""switch ((key[{rng.randrange(64)}] ^ a) & 3) {{
          case 0: {inner("break;")} __attribute__((fallthrough));
          default: {inner()} break;
          case 2: case 3: {inner("break;")} }}"""
        ),
    ]
    return rng.choice(forms[6:] if depth else forms[:6])()


@pytest.mark.parametrize("optimise", [True, False])
@pytest.mark.parametrize("seed", range(4))
def test_random_branches_keep_their_results_and_pass(tmp_path, seed, optimise):
    rng = random.Random(seed)
    text = f"""{HEAD}
    static const uint8_t T[4] = {{9, 8, 7, 6}};
    struct {{ uint16_t x; }} s __attribute__((aligned(4096)));
    __attribute__((noinline, aligned(4096))) unsigned helper(unsigned *p, unsigned a) {{
      unsigned b = T[0]; {random_statement(rng, 2, False, ["return b++;"])}
      return a + b + *p;
    }}
    void workload(void) {{
      unsigned a = 1, b = 2, c = 3, *p = &c;
      {" ".join(random_statement(rng, 3, True) for _ in range(2))}
      output[0] ^= a + 3 * b + 5 * *p + 7 * s.x;
    }}"""
    # `check` may doubt a secret division, whose time varies, under any contract.
    text = text if seed % 2 else text.replace("/=", "-=")
    result, _, elf = harden_and_compare(tmp_path, text, table="T", secret="key", optimise=optimise)
    # So may a branch that remains in staged code, and that few keys take.
    may_doubt = "/=" in text or "multiplexing" in methods(result)
    assert verdict(elf) in ("pass", "inconclusive" if may_doubt else "pass")
