import pytest

from stillmark import compiled

SOURCES = {
    "kernel.py": "from stillmark.parts import near\n",
    "parts/near.py": "from stillmark.parts.far import (\n    STEP,\n)\n",
    "parts/far.py": "STEP = 1\n",
    "parts/other.py": "STEP = 1\n",
}


@pytest.mark.parametrize("edited", SOURCES)
def test_an_edit_to_anything_that_a_kernel_imports_ends_its_cache(edited, tmp_path, monkeypatch):
    def digest(root, sources):
        monkeypatch.setattr(compiled, "_ROOT", str(root))
        (root / "parts").mkdir(parents=True)
        for name, text in sources.items():
            (root / name).write_text(text)
        return compiled._source_digest(str(root / "kernel.py"))

    before = digest(tmp_path / "before", SOURCES)
    after = digest(tmp_path / "after", SOURCES | {edited: SOURCES[edited] + "MORE = 2\n"})
    assert (before == after) == (edited == "parts/other.py")
