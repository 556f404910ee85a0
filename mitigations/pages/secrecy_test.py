import pytest

from seqct import UsageError
from seqct.mitigations.pages.testing import hardened


@pytest.mark.parametrize(
    "flow",
    [
        "int x = key;",
        "int x = 0; if (key) x = 1;",
        "int x = 0; key && (x = 1);",
        "int x, *p = &x; *p = key;",
        "int x, *p = &x, **q = &p; **q = key;",
        "int x; pointer = &x; set();",
        "int x = 0; pointer = &x; if (key) clear();",
        "int x = get();",
        "int (*call)(void) = get; int x = call();",
        "int x; memcpy(&x, &key, sizeof x);",
        "struct { int *p; } s = {&key}; int x = *s.p;",
        "int *all[] = {0, &key}; int x = all[1][0];",
        "int x = *(int *)(unsigned long)&key;",
        "int x = *(1 ? &key : pointer);",
        "int x = ({ int y = key; y; });",
        "int x = ((int[]){key})[0];",
        'int x; __asm__("" : "=r"(x) : "0"(key));',
        "int x = first(1, key);",
        "int x = sum(&key);",
        "int x = 0; for (int i = 0; i < 2; ++i) { if (key) break; x = 1; }",
        "int x = 0; for (int i = 0; i < 2; ++i) { if (key) continue; x = 1; }",
        "int x; for (x = 0; x < 2; ++x) if (key) break;",
        "int x = 0; switch (table[0]) { case 1: if (key) break; x = 1; }",
        "int x = 0; pointer = &x; unless();",
    ],
)
def test_secrets_are_followed(tmp_path, flow):
    text = f"""int get(void) {{ return key; }} void set(void) {{ *pointer = key; }}
    void unless(void) {{ if (key) return; *pointer = 1; }}
    void clear(void) {{ *pointer = 0; }} int sum(int a[1]) {{ return a[0]; }}
    int first(int n, ...) {{ __builtin_va_list v; __builtin_va_start(v, n);
      return __builtin_va_arg(v, int); }}
    int f(void) {{ {flow}
      return table[x]; }}"""
    with pytest.raises(UsageError, match=r"in\.c:8: a secret decides this address"):
        hardened(tmp_path, text)


def test_a_counter_that_each_loop_sets_afresh_stays_public(tmp_path):
    text = """void f(int *p, int n) { int i;
    if (key) for (i = 0; i < n; i++) p[i] = 1;
    for (i = 1; i < n; i++) p[i] += table[i]; }"""
    assert [each.method for each in hardened(tmp_path, text).branches] == ["if-conversion"]


def test_public_code_is_left_as_written(tmp_path):
    text = "struct N { int size, limb[4]; };\nint f(struct N *n) { int t = 0;\n"
    text += "for (int i = 0; i < n->size; ++i) if (n && i) t += n->limb[i]; return t; }"
    assert hardened(tmp_path, text, secret="f:n").branches
    assert not hardened(tmp_path, text, secret="f:n", public="size").branches
    assert (tmp_path / "out.c").read_text().endswith(text)


def test_what_is_not_examined_is_named(tmp_path):
    result = hardened(tmp_path, "int send(int); int f(void) { return send(key); }")
    assert "not examined: send" in result.lines()[-1]
    with pytest.raises(UsageError, match=r"in\.c:3: .* preprocessor skips"):
        hardened(tmp_path, "#ifdef X\nint f(void) { return table[key]; }\n#endif")
