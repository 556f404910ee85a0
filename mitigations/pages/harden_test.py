import pytest

from seqct import UsageError
from seqct.mitigations.pages.harden import harden
from seqct.mitigations.pages.testing import hardened


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("while (key) key -= open();", "how long this loop runs.*'open' is not defined"),
        ("for (;;) if (key) break; else open();", "how long this loop runs"),
        ("while (n) { if (key) return; p[n] = 1; }", "how long this loop runs"),
        ("while (p[n] != key) ++n;", "how much of 'p'"),
        ("switch (key) { case 1: open(); }", "'open' runs under a secret branch"),
        ("if (key) f(p, n);", "recursion"),
        ("if (key) return; f(p, n);", "recursion"),
        ("char scratch[key];", "size of this array"),
        ("if (key) return; open();", "'open' runs under a secret branch"),
        ("if (key) { if (n > 9) return; p[n] = 1; }", "no longer guard"),
        ("if (key) goto end; p[n] = open(); end:;", "leaves or enters"),
        ("int (*g)(void) = open; if (key) g();", "pointer is called"),
        ('if (key) __asm__("" :: "r"(p));', "assembly"),
        ("static volatile int v; if (key) v = 1;", "volatile store.*volatile memory"),
        ("if (key & 1) { if (key || n > 9) return; p[n] = 1; }", "no longer guard"),
        ("memcpy(p, pointer, key);", "which memory 'memcpy' touches"),
        ("int *q = key ? p : &n; *q = 1;", "this address.*where 'q' points"),
        ("int *q = 0; while (key--) q = &n; *p = !q;", "how long"),
        ("while (key--) *p = p == &n;", "would change these addresses"),
        ("struct { int a[1]; } *s = (void *)p; while (key--) s->a[key] = 1;", "no fixed size"),
        ("while (key--) pointer = &n;", "kept in memory"),
        ("while (key--) *p = (long)&n;", "would change this address"),
        ("static int big[2000]; while (key) big[key--] = 1;", "take 8,.* over a page"),
    ],
)
def test_what_cannot_be_hidden_is_refused_with_its_line(tmp_path, body, message):
    with pytest.raises(UsageError, match=rf"in\.c:3:.*{message}"):
        hardened(tmp_path, f"void f(int *p, int n) {{\n{body}\n}}")
    assert not (tmp_path / "out.c").exists()


def test_bom_crlf_and_foreign_names_work(tmp_path):
    text = (
        "\ufeffstatic const char tablé[2] = {1, 2};\r\nvoid mèt(int *à) {\r\n*à = tablé[*à & 1];}"
    )
    text += "\r\nvoid f(int clé, int *à) { if (clé)\r\n mèt(à); }\r\n"
    source, output = tmp_path / "entrée.c", tmp_path / "sortie é.c"
    source.write_bytes(text.encode())
    result = harden(source, output=output, table="tablé", secret="clé")
    assert [each.line for each in result.branches] == [4]
    assert b"\n" not in output.read_bytes().replace(b"\r\n", b"")


def test_text_need_not_be_utf_8(tmp_path):
    text = b"""/* \xe9 */ void f(int key, char *p /* \xe9 */) {
      while (key--) p['\xe9' & 1] += /* \xe9 */ "\xe9"[key & 1]; }"""
    (tmp_path / "in.c").write_bytes(text)
    result = harden(tmp_path / "in.c", output=tmp_path / "out.c", secret="key")
    assert {each.method for each in result.branches} == {"multiplexing"}


@pytest.mark.parametrize("terms", [390, 3000])
def test_deep_nesting_is_refused(tmp_path, terms):
    with pytest.raises(UsageError, match="is nested"):
        hardened(tmp_path, f"int f(void) {{ return {' && '.join(['key'] * terms)}; }}")


def test_bad_requests_are_refused(tmp_path):
    with pytest.raises(UsageError, match="no variable named 'kye'"):
        hardened(tmp_path, "", secret="kye")
    with pytest.raises(UsageError, match="nothing to harden"):
        hardened(tmp_path, "", secret=())
    with pytest.raises(UsageError, match="is the input"):
        harden(tmp_path / "in.c", output=tmp_path / "in.c", secret="key")
